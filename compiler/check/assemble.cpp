#include "compiler/check/assemble.h"

#include <algorithm>

#include "compiler/check/draft.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/expectations.h"
#include "compiler/check/frozen_files.h"
#include "compiler/check/merge.h"
#include "compiler/check/network.h"
#include "compiler/check/profiles.h"
#include "compiler/check/verifiers.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

struct TypedSetting {
  std::string_view name;
  const Origin* origin;
  bool (*applies_to)(OutputType);
  std::string_view types;
};

bool holds_json(OutputType type) { return type == OutputType::json || type == OutputType::jsonl; }

void check_settings_apply(Checker& checker, const OutputBlock& output) {
  constexpr std::string_view archives = "`zip`, `tar` or `xlsx`";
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

void read_body(BlockReader block, Policy& policy) {
  policy.purpose = block.text("purpose");
  policy.version = block.text("version");
  policy.boundary = block.number<BoundaryKind>("boundary");
  policy.image = block.number<ImageKind>("image");
  const auto named = block.words("image");
  for (const std::string& word : named.value) {
    if (const auto digest = parse_digest(word)) policy.image_digest = *digest;
  }
  policy.undeclared_outputs = block.number<UndeclaredOutputs>("undeclared_outputs");
  block.report_missing(policy.origin.span);
}

void check_devices(Checker& checker, const Policy& policy) {
  const BoundaryTraits boundary = traits_of(policy.boundary.value);
  if (!boundary.has_own_kernel) return;
  for (const PathRule& rule : policy.paths) {
    if (rule.kind != PathRuleKind::device || std::ranges::count(own_kernel_devices, rule.path) > 0)
      continue;
    checker.report_unsupported(
        rule.origin.span, fmt::format("this device under {}", boundary.title),
        fmt::format("{} passes no host device through; remove it, or use `boundary = process`",
                    boundary.title));
  }
}

void read_process(BlockReader block, ProcessBlock& process) {
  for (const std::string& name : block.keys("env"))
    process.environment[name] = block.text("env " + name);
  process.stdin_limit = block.number<Size>("stdin");
  process.workdir = block.text("workdir");
}

Setting<Action> read_default_action(BlockReader block) {
  auto [value, origin] = block.get("default");
  if (value.words.empty())
    return {{Effect::deny, static_cast<std::uint32_t>(value.number)}, origin};
  static constexpr std::array effects{Effect::kill, Effect::log, Effect::allow};
  return {{effects.at(value.number)}, origin};
}

LimitsBlock read_limits(BlockReader block) {
  LimitsBlock limits;
  for (const SettingInfo& limit : settings_of(Block::limits)) {
    auto [amount, origin] = block.number<std::uint64_t>(limit.name);
    if (limit.presence == Presence::derived && !block.is_written(limit.name))
      amount = limit.grant->derive(limits.values);
    set_amount(limit, limits.values, amount);
    limits.origins[limit.name] = std::move(origin);
  }
  return limits;
}

// The default applies only if nobody names a role, so it can never stand in for a written one.
ApprovalBlock read_approval(BlockReader block) {
  ApprovalBlock approval{.valid = block.number<Duration>("valid")};
  for (const std::string& role : block.keys("require")) {
    approval.require[role] = block.number<std::uint64_t>("require " + role);
  }
  if (approval.require.empty()) approval.require["approver"] = {1};
  return approval;
}

PathRule read_scratch(BlockReader block, const std::string& path) {
  return {.kind = PathRuleKind::scratch,
          .path = path,
          .size = block.number<Size>("size"),
          .files = block.number<std::uint64_t>("files"),
          .executable = block.number<bool>("executable"),
          .origin = block.origin()};
}

InputBlock read_input(BlockReader block, const std::string& name) {
  return {.name = name,
          .files = block.words("files"),
          .count = block.range("count"),
          .size = block.number<Size>("size"),
          .executable = block.number<bool>("executable"),
          .origin = block.origin(),
          .writable = block.number<bool>("writable")};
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
                     .total = block.number<Size>("total"),
                     .when = block.number<ExportWhen>("when"),
                     .origin = block.origin(),
                     .permits = read_choices<Permit>(block, "permit"),
                     .entries = block.number<std::uint64_t>("entries"),
                     .expanded = block.number<Size>("expanded"),
                     .depth = block.number<std::uint64_t>("depth")};
  output.schema = block.optional_text("schema");
  output.scan = block.optional_text("scan");
  if (!block.is_written("total")) {
    output.total.value = {std::min(output.size.value.bytes * output.count.value.most,
                                   find_setting(Block::output, "total")->most)};
  }
  block.report_missing(block.origin().span);
  return output;
}

VerifierDraft read_verifier(BlockReader block, const std::string& name) {
  VerifierDraft verifier{.name = name,
                         .policy = block.text("policy"),
                         .code = block.words("code"),
                         .command = block.words("command"),
                         .origin = block.origin()};
  block.report_missing(block.origin().span);
  return verifier;
}

// Those of std are evaluated only when used: tests check the rest.
void check_constants(Checker& checker) {
  for (Module& module : checker.modules()) {
    if (module.is_standard) continue;
    for (const Statement& statement : module.tree) {
      if (statement.keyword.text != "const" || statement.arguments.empty()) continue;
      const auto constant = module.constants.find(statement.arguments[0].text);
      if (constant != module.constants.end()) evaluate_constant(checker, module, constant->second);
    }
  }
}

// A file that was emptied by accident must not pass. After an error, it may only seem empty.
void check_file_declares_something(Checker& checker, const Module& module) {
  if (module.policy != nullptr || !module.profiles.empty() || !module.constants.empty()) return;
  if (has_errors(checker.diagnostics())) return;
  checker.report({Code::empty_file,
                  {module.source},
                  "this file has no policy, profile or constant",
                  "write `policy NAME { … }`, or remove the file"});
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

// The result means nothing if an error was reported.
Policy assemble_policy(Checker& checker, Draft& draft, const Statement& definition) {
  const auto reader = [&](Block kind) { return BlockReader(checker, draft, kind); };
  Policy policy = std::move(draft.policy);
  policy.name = definition.arguments[0].text;
  policy.origin = checker.origin_of(definition);
  policy.origin.span = definition.arguments[0].span;
  read_body(reader(Block::policy), policy);
  read_process(reader(Block::process), policy.process);
  policy.syscalls.default_action = read_default_action(reader(Block::syscalls));
  policy.limits = read_limits(reader(Block::limits));
  policy.approval = read_approval(reader(Block::approval));
  std::vector<VerifierDraft> verifiers;
  for (const auto& entry : draft.blocks) {
    const auto& [kind, name] = entry.first;
    const BlockReader block(checker, draft, kind, name);
    if (kind == Block::scratch) policy.paths.push_back(read_scratch(block, name));
    if (kind == Block::input) policy.inputs.push_back(read_input(block, name));
    if (kind == Block::output) policy.outputs.push_back(read_output(block, name));
    if (kind == Block::verify) verifiers.push_back(read_verifier(block, name));
  }
  for (const OutputBlock& output : policy.outputs) check_output(checker, output);
  assemble_network(checker, draft, policy);
  policy.expectations = check_expectations(checker, draft, policy.outputs);
  check_devices(checker, policy);
  policy.verifiers = load_verifiers(checker, policy, verifiers);
  return policy;
}

std::optional<Policy> policy_of(Checker& checker, Module& module) {
  if (module.policy == nullptr) return std::nullopt;
  Draft draft = expand_policy(checker, module);
  if (checker.has_stopped()) return std::nullopt;
  Policy policy = assemble_policy(checker, draft, *module.policy);
  policy.frozen = list_frozen_files(checker, policy);
  return policy;
}

}  // namespace

std::optional<Policy> check_whole_file(Checker& checker, Module& module) {
  check_constants(checker);
  std::optional<Policy> policy = policy_of(checker, module);
  check_remaining_profiles(checker);
  check_file_declares_something(checker, module);
  return policy;
}

}  // namespace policyc::compiler
