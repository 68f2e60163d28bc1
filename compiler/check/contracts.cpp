#include "compiler/check/contracts.h"

#include <algorithm>

#include "compiler/check/layers.h"
#include "compiler/check/merge.h"
#include "compiler/diagnostics/suggest.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

InputBlock read_input(BlockReader block, const std::string& name) {
  return {.name = name,
          .files = block.words("files"),
          .count = block.range("count"),
          .size = block.number<Size>("size"),
          .executable = block.number<bool>("executable"),
          .origin = block.origin(),
          .writable = block.number<bool>("writable"),
          .exclude = block.words("exclude"),
          .gitignore = block.number<bool>("gitignore"),
          .new_files = block.number<std::uint64_t>("new_files")};
}

template <typename Enum>
Setting<std::vector<Enum>> read_choices(BlockReader& block, std::string_view setting) {
  const auto choices = split(find_setting(Block::output, setting)->choices, ' ');
  const auto [names, origin] = block.words(setting);
  std::vector<Enum> chosen;
  chosen.reserve(names.size());
  for (const std::string& name : names) {
    chosen.push_back(static_cast<Enum>(std::ranges::find(choices, name) - choices.begin()));
  }
  return {chosen, origin};
}

OutputBlock read_output(BlockReader block, const std::string& name) {
  OutputBlock output{.name = name,
                     .paths = block.words("path"),
                     .types = read_choices<OutputType>(block, "type"),
                     .count = block.range("count"),
                     .size = block.number<Size>("size"),
                     .when = block.number<ExportWhen>("when"),
                     .origin = block.origin(),
                     .permits = read_choices<Permit>(block, "permit"),
                     .entries = block.number<std::uint64_t>("entries"),
                     .expanded = block.number<Size>("expanded"),
                     .depth = block.number<std::uint64_t>("depth"),
                     .invalid_files = block.number<InvalidFiles>("invalid_files"),
                     .changes = block.text("changes")};
  output.schema = block.optional_text("schema");
  output.scan = block.optional_text("scan");
  output.total =
      block.number_or("total", Size{std::min(output.size.value.bytes * output.count.value.most,
                                             find_setting(Block::output, "total")->most)});
  block.report_missing(block.origin().span);
  return output;
}

struct TypedSetting {
  std::string_view name;
  const Origin* origin;
  bool (*applies_to)(OutputType);
  std::string_view types;
};

bool holds_json(OutputType type) { return type == OutputType::json || type == OutputType::jsonl; }

void check_settings_apply(Checker& checker, const OutputBlock& output) {
  constexpr std::string_view archives = "`zip`, `tar`, `xlsx`, `docx` or `pptx`";
  const TypedSetting settings[] = {
      {"schema", &output.schema.origin, holds_json, "`json` or `jsonl`"},
      {"entries", &output.entries.origin, is_archive, archives},
      {"expanded", &output.expanded.origin, is_archive, archives},
      {"depth", &output.depth.origin, is_archive, archives},
  };
  for (const auto& [name, origin, applies_to, types] : settings) {
    if (!origin->is_written() || std::ranges::any_of(output.types.value, applies_to)) continue;
    checker.report({Code::setting_needs_type,
                    origin->span,
                    fmt::format("`{}` applies to no type of the output `{}`", name, output.name),
                    fmt::format("remove it, or add the type {}", types),
                    {{output.types.origin.span, "its types are set here"}}});
  }
}

void check_output(Checker& checker, const OutputBlock& output) {
  // Without types, their error has been reported.
  if (!output.types.value.empty()) check_settings_apply(checker, output);
  if (!output.permits.value.empty() && output.permits.origin.reason.empty()) {
    checker.report(
        {Code::permit_needs_reason, output.permits.origin.span,
         fmt::format("the output `{}` may hold content that acts on whoever opens it", output.name),
         "remove this, or say why it is needed with `because \"…\"`"});
  }
}

void check_input(Checker& checker, const InputBlock& input) {
  if (!input.new_files.origin.is_written() || input.writable.value) return;
  checker.report({Code::needs_writable_input, input.new_files.origin.span,
                  fmt::format("the job can add no file to the input `{}`", input.name),
                  "remove this, or add `writable = true`"});
}

void check_changed_input(Checker& checker, const Setting<std::string>& changes,
                         const std::vector<InputBlock>& inputs) {
  const auto input = std::ranges::find(inputs, changes.value, &InputBlock::name);
  if (input == inputs.end()) {
    std::vector<std::string_view> names;
    names.reserve(inputs.size());
    for (const InputBlock& each : inputs) names.push_back(each.name);
    checker.report({Code::needs_writable_input, changes.origin.span,
                    fmt::format("there is no input `{}`", shortened(changes.value, 64)),
                    did_you_mean(changes.value, names, "write the name of a writable `input`")});
  } else if (!input->writable.value) {
    checker.report({Code::needs_writable_input,
                    changes.origin.span,
                    fmt::format("the job cannot change the input `{}`", input->name),
                    "add `writable = true` to it",
                    {{input->origin.span, "the input is here"}}});
  }
}

// The runtime writes exactly one patch, and at one place.
void check_patch_of_changes(Checker& checker, const OutputBlock& output,
                            std::map<std::string, std::string>& written_paths) {
  const auto refuse = [&](const Origin& origin, std::string_view problem, std::string hint) {
    checker.report({Code::bad_changes,
                    origin.span,
                    fmt::format("the output `{}` {}", output.name, problem),
                    std::move(hint),
                    {{output.changes.origin.span, "it is a patch of changes"}}});
  };
  const std::vector<std::string>& paths = output.paths.value;
  if (paths.empty() || output.types.value.empty()) return;
  if (output.types.value != std::vector{OutputType::patch}) {
    refuse(output.types.origin, "can be of no type but `patch`", "write `type = patch`");
  } else if (paths.size() > 1 || has_wildcard(paths[0])) {
    refuse(output.paths.origin, "needs the name of one file", "write `path = \"change.patch\"`");
  } else if (output.count.value.least > 1) {
    refuse(output.count.origin, "is one file", "remove `count`");
  } else if (const auto [other, is_new] = written_paths.emplace(paths[0], output.name); !is_new) {
    refuse(output.paths.origin, fmt::format("has the same path as `{}`", other->second),
           "give each patch a name of its own");
  }
}

}  // namespace

void assemble_contracts(Checker& checker, Draft& draft, Policy& policy) {
  for (const auto& entry : draft.blocks) {
    const auto& [kind, name] = entry.first;
    const BlockReader block(checker, draft, kind, name);
    if (kind == Block::input) policy.inputs.push_back(read_input(block, name));
    if (kind == Block::output && !add_layer_output(checker, draft, policy, name))
      policy.outputs.push_back(read_output(block, name));
  }
  for (const InputBlock& input : policy.inputs) check_input(checker, input);
  std::map<std::string, std::string> written_paths;
  for (const OutputBlock& output : policy.outputs) {
    check_output(checker, output);
    if (!output.changes.origin.is_written()) continue;
    if (!draft.has_lost_blocks) check_changed_input(checker, output.changes, policy.inputs);
    check_patch_of_changes(checker, output, written_paths);
  }
}

}  // namespace policyc::compiler
