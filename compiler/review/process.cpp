// The entry program, its arguments and its code.
#include "compiler/analysis/pattern_search.h"
#include "compiler/review/domains.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

// Arguments that `now` allows at `path` and no old rule does. Those that are tried are the ones
// that wildcards are least likely to match.
std::optional<std::vector<std::string>> find_new_arguments(const ProcessBlock& before,
                                                           const std::string& path,
                                                           const AllowedArguments& now) {
  for (const std::size_t more : {std::size_t{0}, std::size_t{1}, argument_pattern_limit + 1}) {
    std::vector<std::string> arguments;
    arguments.reserve(now.patterns.size());
    for (const ArgumentPattern& pattern : now.patterns)
      arguments.push_back(pattern ? filled_pattern(*pattern, "x", "x/x") : "-x");
    arguments.insert(arguments.end(), more, "-x");
    const auto was_allowed = [&](const RunRule& old) {
      return pattern_matches(old.value, path) && old.allowed().allows(arguments);
    };
    if (now.allows(arguments) && std::ranges::none_of(before.run, was_allowed)) return arguments;
  }
  return std::nullopt;
}

std::optional<Change> wider_rule(const ProcessBlock& before, const RunRule& rule) {
  const AllowedArguments allowed = rule.allowed();
  Patterns covering;
  for (const RunRule& old : before.run) {
    if (old.allowed().covers(allowed)) covering.push_back(old.value);
  }
  const auto found = find_path({{rule.value}}, covering);
  if (!found) return std::nullopt;
  const auto arguments = find_new_arguments(before, found->path, allowed);
  std::vector<std::string> command = arguments.value_or(std::vector<std::string>());
  command.insert(command.begin(), found->path);
  Change change{.subject = "run " + rule.value,
                .before = {"refused"},
                .after = {allowed.allows_all() ? "allowed" : "allowed with " + to_string(allowed),
                          rule.origin},
                .example = "start " + shortened(shell_words(command), 200),
                .certain = found->certain && arguments};
  for (const RunRule& old : before.run) {
    if (pattern_matches(old.value, found->path))
      change.before = {"allowed with " + to_string(old.allowed()), old.origin};
  }
  return change;
}

}  // namespace

// A ceiling that names no program leaves them to its `execute` rules.
Changes wider_programs(const Sides& sides) {
  Changes changes;
  if (!sides.binds_unwritten() && sides.before.process.run.empty()) return changes;
  for (const RunRule& rule : sides.after.process.run) {
    if (auto change = wider_rule(sides.before.process, rule)) changes.push_back(std::move(*change));
  }
  return changes;
}

// Without frozen code, a request may bring any.
Changes wider_code(const Sides& sides) {
  const auto& before = sides.before.process.code;
  const auto& after = sides.after.process.code;
  if (before.value.empty() || before.value == after.value) return {};
  const bool is_free = after.value.empty();
  return {{.subject = "code",
           .before = {code_text(before.value), before.origin},
           .after = {is_free ? "whatever a request brings" : code_text(after.value), after.origin},
           .example = "run other code",
           .remedy = sides.is_ceiling ? "freeze the same files with `code`" : ""}};
}

}  // namespace policyc::compiler
