#include "compiler/analysis/assertions.h"

#include <algorithm>

#include "compiler/analysis/path_search.h"
#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/evaluate.h"
#include "compiler/model/settings.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

Diagnostic path_error(const PathAssertion& assertion, const GrantedPath& example, bool is_source) {
  const Mount& mount = example.by->mount;
  Diagnostic error{Code::path_assertion_false, assertion.origin.span,
                   fmt::format("the job can {} `{}`", to_string(assertion.access), example.path)};
  if (is_source) error.message += fmt::format(", through the mount at `{}`", mount.path);
  if (!example.by->origin.is_written()) {
    error.hint =
        fmt::format("every job has its own `{}`; leave it out of the assertion", mount.path);
    return error;
  }
  error.hint = is_tree(mount) ? "mount less, or cover the path with `hide`"
                              : "remove the grant, or narrow the assertion";
  error.notes.push_back({example.by->origin.span, "granted here"});
  return error;
}

std::optional<Diagnostic> refute(const PathAssertion& assertion, std::string_view pattern,
                                 const Layout& layout, const JobTree& tree) {
  if (const auto example = find_job_path(tree, pattern, assertion.access)) {
    return path_error(assertion, *example, false);
  }
  for (const Placement& placement : layout.placements) {
    if (const auto example = find_source_path(tree, placement, pattern, assertion.access)) {
      return path_error(assertion, *example, true);
    }
  }
  return std::nullopt;
}

// A file in memory has no path and belongs to no mount, so nothing keeps it from being executed.
// Gives the line that lets the job make one.
std::optional<Origin> find_memory_files(const SyscallRules& rules) {
  for (const Architecture architecture : all_architectures) {
    const SyscallNumber number = find_syscall(architecture, "memfd_create")->number;
    const auto found = Solver().find_arguments(
        permitted(rules_by_call(rules, architecture)[number], rules.default_action.value));
    if (found && !*found) continue;
    const SyscallArguments arguments = found ? **found : SyscallArguments{};
    const auto* rule =
        evaluate(rules, architecture, {audit_value(architecture), number, arguments}).rule;
    return rule != nullptr ? rule->origin : rules.default_action.origin;
  }
  return std::nullopt;
}

Diagnostic memory_file_error(const PathAssertion& assertion, const Origin& grant) {
  Diagnostic error{Code::path_assertion_false, assertion.origin.span,
                   "the job can put any program in a memory file, and execute that",
                   "add `deny memfd_create` to a `syscalls` block, or remove the assertion"};
  if (grant.is_written()) error.notes.push_back({grant.span, "`memfd_create` is allowed here"});
  return error;
}

struct Limit {
  std::uint64_t value;
  std::string text;
  Origin origin;
  bool is_sum = false;
};

// Of all inputs or outputs together. Its line is that of the largest.
template <typename T>
Limit sum_of(const std::vector<T>& blocks, std::uint64_t (*bytes_of)(const T&)) {
  Size sum;
  for (const T& block : blocks) sum.bytes = std::min(sum.bytes + bytes_of(block), largest_quantity);
  const auto largest = std::ranges::max_element(blocks, {}, bytes_of);
  return {sum.bytes, to_string(sum), largest == blocks.end() ? Origin{} : largest->origin, true};
}

std::uint64_t input_bytes(const InputBlock& input) { return input.size.value.bytes; }

std::uint64_t output_bytes(const OutputBlock& output) {
  return std::min(output.total.value.bytes, output.size.value.bytes * output.count.value.most);
}

Limit limit_named(std::string_view name, const Policy& policy) {
  if (name == "inputs.size") return sum_of(policy.inputs, input_bytes);
  if (name == "outputs.total") return sum_of(policy.outputs, output_bytes);
  const SettingInfo* limit = find_setting(Block::limits, split(name, '.').back());
  if (limit == nullptr) broken_invariant("an assertion names an unknown limit");
  const auto [amount, origin] = amount_of(*limit, policy);
  return {amount, quantity_text(*limit, amount), origin};
}

Diagnostic limit_error(const LimitAssertion& assertion, const Limit& limit) {
  const auto words = split(assertion.limit, '.');
  Diagnostic error{
      Code::limit_assertion_false, assertion.origin.span,
      fmt::format("`{}` is {}", assertion.limit, limit.text),
      fmt::format("set `{}` in a `limits` block to a value that the assertion allows", words[1])};
  if (limit.is_sum) {
    error.hint = fmt::format("it is the sum of all {}; change the `{}` of one, or the bound",
                             words[0], words[1]);
    if (limit.origin.is_written())
      error.notes.push_back({limit.origin.span, "this is the largest"});
    return error;
  }
  if (limit.origin.is_written()) {
    error.notes.push_back({limit.origin.span, "set here"});
  } else {
    error.message += ", by default";
  }
  return error;
}

}  // namespace

Diagnostics check_path_assertions(const Policy& policy, const Layout& layout, const JobTree& tree) {
  const auto& assertions = policy.assertions.paths;
  const bool is_about_programs =
      std::ranges::count(assertions, Access::execute, &PathAssertion::access) > 0;
  const auto memory_files = is_about_programs ? find_memory_files(policy.syscalls) : std::nullopt;
  Diagnostics errors;
  for (const PathAssertion& assertion : assertions) {
    for (const std::string& pattern : assertion.patterns) {
      if (auto error = refute(assertion, with_all_beneath(pattern), layout, tree))
        errors.push_back(std::move(*error));
    }
    if (memory_files && assertion.access == Access::execute)
      errors.push_back(memory_file_error(assertion, *memory_files));
  }
  return errors;
}

bool holds(const LimitAssertion& assertion, std::uint64_t value) {
  return compare(value, assertion.comparison, assertion.bound);
}

Diagnostics check_limit_assertions(const Policy& policy) {
  Diagnostics errors;
  for (const LimitAssertion& assertion : policy.assertions.limits) {
    const Limit limit = limit_named(assertion.limit, policy);
    if (!holds(assertion, limit.value)) errors.push_back(limit_error(assertion, limit));
  }
  return errors;
}

}  // namespace policyc::compiler
