// Rules accumulate, so a profile's `run "/usr/bin/python3"` would undo the rule with `arguments`
// that its user writes. Such a rule therefore puts aside every rule without them, apart from those
// whose authors can see it: the rules of the same instance, and of the instances that use it.
#include "compiler/check/process.h"

#include <algorithm>

#include "compiler/check/blocks.h"
#include "compiler/check/endings.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/frozen_files.h"
#include "compiler/check/merge.h"
#include "compiler/check/path_rules.h"
#include "compiler/check/types.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

std::optional<AllowedArguments> read_arguments(BlockReader block) {
  if (!block.is_written("arguments")) return std::nullopt;
  const SettingValue value = block.get("arguments").value;
  AllowedArguments allowed{.has_rest = value.number != 0};
  for (const std::string& word : value.words)
    allowed.patterns.push_back(word.contains('\0') ? std::nullopt : ArgumentPattern(word));
  return allowed;
}

void check_arguments_matter(Checker& checker, const std::vector<RunRule>& rules) {
  for (const RunRule& bound : rules) {
    if (bound.allowed().allows_all() || !checker.spend(rules.size(), bound.origin.span)) continue;
    for (const RunRule& open : rules) {
      if (open.arguments || !pattern_matches(open.value, bound.value)) continue;
      checker.report(
          {Code::bad_arguments,
           open.origin.span,
           fmt::format("this lets `{}` start with any arguments, which undoes another rule",
                       bound.value),
           "remove it, or say that this is meant with `{ arguments = [rest] }`",
           {{bound.origin.span, "this rule bounds the arguments"}}});
    }
  }
}

std::vector<RunRule> counted_rules(Checker& checker, Draft& draft) {
  std::set<std::size_t> bounding;
  for (RunDraft& run : draft.runs) {
    if (run.block) run.rule.arguments = read_arguments({checker, draft, Block::run, *run.block});
    if (run.rule.arguments) bounding.insert(run.instance);
  }
  const auto sees_all_bounds = [&](const RunDraft& run) {
    auto seen = used_by(checker, draft, {run.instance}, run.rule.origin.span);
    seen.insert(run.instance);
    return std::ranges::all_of(bounding, [&](std::size_t one) { return seen.contains(one); });
  };
  std::vector<RunRule> rules;
  for (const RunDraft& run : draft.runs) {
    if (bounding.empty() || run.rule.arguments || sees_all_bounds(run)) rules.push_back(run.rule);
  }
  check_arguments_matter(checker, rules);
  return rules;
}

void read_code(Checker& checker, const Setting<std::vector<std::string>>& paths, Size limit,
               ProcessBlock& process) {
  Size room = frozen_code_limit;
  auto files = freeze_code(checker, paths.value, room, "a policy");
  if (!files) {
    checker.report_unread(
        files.error(), Code::bad_code, paths.origin.span,
        "name a few small files with different base names, relative to the folder of this one");
    return;
  }
  const std::uint64_t bytes = frozen_code_limit.bytes - room.bytes;
  if (bytes > limit.bytes) {
    checker.report({Code::bad_code, paths.origin.span,
                    fmt::format("this code is {}, and `limits.code` is {}", count_of(bytes, "byte"),
                                to_string(limit)),
                    "raise that limit"});
  }
  process.code = {std::move(*files), paths.origin};
  for (const std::string& path : paths.value) process.code_sources[base_name(path)] = path;
}

}  // namespace

void add_run(const Site& site, const Statement& statement) {
  const std::string example = "run " + (statement.value ? site.checker.quote(statement.value->span)
                                                        : "[\"/usr/bin/program\"]");
  const Form form{.example = example, .least_arguments = 1, .allows_body = true};
  if (!site.checker.has_form(statement, form)) return;
  std::optional<std::string> block;
  if (statement.body) {
    // Rules never merge, so each body has a name of its own.
    block = std::to_string(site.draft.blocks.size());
    add_block(site, statement, Block::run, *block);
    // Without its `arguments`, the rule would allow more.
    const auto ends = [&](const Statement& line) { return has_ended(site.checker, line); };
    if (std::ranges::any_of(*statement.body, ends)) return;
  }
  const Value programs = evaluate(site.checker, site.scope(), statement.arguments[0]);
  for (const Value& program : programs.items()) {
    if (!pay_for_rule(site, statement)) return;
    if (program.kind == Value::Kind::string && !program.text.empty() && program.text.size() <= 60 &&
        program.text.find_first_of("/ ") == std::string_view::npos) {
      site.checker.report({Code::bad_path, program.span, "this path must be absolute",
                           fmt::format("write it in full, as in `\"/usr/bin/{}\"`; `run` lists "
                                       "programs, and their arguments come with the job",
                                       program.text)});
    } else if (auto pattern =
                   as_path(site.checker, site.scope(), program, PathStyle::absolute_pattern)) {
      site.draft.runs.push_back(
          {{std::move(*pattern), site.checker.origin_of(statement)}, site.instance, block});
    }
  }
}

ProcessBlock assemble_process(Checker& checker, Draft& draft, const Limits& limits) {
  BlockReader block(checker, draft, Block::process);
  ProcessBlock process{.run = counted_rules(checker, draft),
                       .stdin_limit = block.number<Size>("stdin"),
                       .workdir = block.text("workdir")};
  for (const std::string& name : block.keys("env"))
    process.environment[name] = block.text("env " + name);
  read_code(checker, block.words("code"), limits.code, process);
  return process;
}

}  // namespace policyc::compiler
