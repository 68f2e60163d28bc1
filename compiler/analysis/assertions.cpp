#include "compiler/analysis/assertions.h"

#include <algorithm>

#include "compiler/analysis/path_search.h"
#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/evaluate.h"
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

// An optional mount may be missing, and then what lies under it shows. Gives the reason for doubt.
std::optional<Note> find_doubt(const JobTree& tree, JobTree::Place place, Access access) {
  const JobTree::Node& node = tree.node(place.node);
  if (node.visible.empty()) return Note{{}, "nothing is mounted there"};
  for (const Placement* shown : node.visible) {
    if (tree.grant(place, access, shown) == nullptr)
      return Note{shown->origin.span, fmt::format("`{}` does not allow it", shown->mount.path)};
  }
  if (const Placement* last = node.visible.back(); last->mount.optional)
    return Note{last->origin.span, fmt::format("`{}` is optional", last->mount.path)};
  if (place.depth > 0) return std::nullopt;
  for (const auto& [name, child] : node.children) {
    const Placement* own = tree.node(child).own;
    if (own != nullptr && own->mount.kind == MountKind::link) continue;
    if (auto doubt = find_doubt(tree, {child}, access)) return doubt;
  }
  return std::nullopt;
}

std::optional<Diagnostic> refute_always(const PathAssertion& assertion, const std::string& path,
                                        const JobTree& tree) {
  const auto place = tree.follow(path, {});
  const auto doubt =
      place ? find_doubt(tree, *place, assertion.access) : Note{{}, "its links loop"};
  if (!doubt) return std::nullopt;
  Diagnostic error{Code::path_assertion_false, assertion.origin.span,
                   fmt::format("the job cannot always {} all of `{}`: {}",
                               to_string(assertion.access), path, doubt->message),
                   "mount it without `optional`, and cover no part of it"};
  if (doubt->span.source != SourceId::none) error.notes.push_back({doubt->span, "by this rule"});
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
  for (const PathAssertion& assertion : policy.assertions.always_paths) {
    for (const std::string& path : assertion.patterns) {
      if (auto error = refute_always(assertion, path, tree)) errors.push_back(std::move(*error));
    }
  }
  return errors;
}

}  // namespace policyc::compiler
