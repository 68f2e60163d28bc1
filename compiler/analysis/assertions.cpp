#include "compiler/analysis/assertions.h"

#include <map>

#include "compiler/analysis/path_search.h"

namespace policyc {
namespace {

std::string_view verb_of(Access access) {
  if (access == Access::read) return "read";
  return access == Access::write ? "write" : "execute";
}

Diagnostic path_error(const PathAssertion& assertion, const GrantedPath& example, bool is_source) {
  const Mount& mount = example.by->mount;
  Diagnostic error{Code::path_assertion_false, assertion.origin.span,
                   fmt::format("the job can {} `{}`", verb_of(assertion.access), example.path)};
  if (is_source) error.message += fmt::format(", through the mount at `{}`", mount.path);
  if (!example.by->origin.is_written()) {
    error.hint =
        fmt::format("every job has its own `{}`; leave it out of the assertion", mount.path);
    return error;
  }
  const bool is_tree = mount.kind == MountKind::image || mount.kind == MountKind::host;
  error.hint = is_tree ? "mount less, or cover the path with `hide`"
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

struct Limit {
  std::uint64_t value;
  std::string text;
  Origin origin;
};

Limit limit_of(const Setting<Size>& limit) {
  return {limit.value.bytes, to_string(limit.value), limit.origin};
}

Limit limit_of(const Setting<Duration>& limit) {
  return {static_cast<std::uint64_t>(limit.value.milliseconds), to_string(limit.value),
          limit.origin};
}

Limit limit_of(const Setting<std::uint64_t>& limit) {
  return {limit.value, std::to_string(limit.value), limit.origin};
}

Limit cores_of(const Setting<std::uint64_t>& millicores) {
  return {millicores.value, fmt::format("{}", static_cast<double>(millicores.value) / 1000),
          millicores.origin};
}

std::map<std::string_view, Limit> limits_by_name(const LimitsBlock& limits) {
  return {
      {"memory", limit_of(limits.memory)},
      {"processes", limit_of(limits.processes)},
      {"cpu", cores_of(limits.cpu_millicores)},
      {"open_files", limit_of(limits.open_files)},
      {"code", limit_of(limits.code)},
      {"time", limit_of(limits.time)},
      {"cpu_time", limit_of(limits.cpu_time)},
      {"grace", limit_of(limits.grace)},
      {"log", limit_of(limits.log)},
  };
}

bool holds(std::uint64_t value, Comparison comparison, std::uint64_t bound) {
  switch (comparison) {
    case Comparison::equal:
      return value == bound;
    case Comparison::not_equal:
      return value != bound;
    case Comparison::less:
      return value < bound;
    case Comparison::less_or_equal:
      return value <= bound;
    case Comparison::greater:
      return value > bound;
    case Comparison::greater_or_equal:
      return value >= bound;
  }
  broken_invariant("unknown comparison");
}

Diagnostic limit_error(const LimitAssertion& assertion, const Limit& limit) {
  Diagnostic error{Code::limit_assertion_false, assertion.origin.span,
                   fmt::format("`limits.{}` is {}", assertion.limit, limit.text),
                   fmt::format("set `{}` in a `limits` block to a value that the assertion allows",
                               assertion.limit)};
  if (limit.origin.is_written()) {
    error.notes.push_back({limit.origin.span, "set here"});
  } else {
    error.message += ", by default";
  }
  return error;
}

}  // namespace

Diagnostics check_path_assertions(const Policy& policy, const Layout& layout, const JobTree& tree) {
  Diagnostics errors;
  for (const PathAssertion& assertion : policy.assertions.paths) {
    for (const std::string& pattern : assertion.patterns) {
      if (auto error = refute(assertion, pattern, layout, tree))
        errors.push_back(std::move(*error));
    }
  }
  return errors;
}

Diagnostics check_limit_assertions(const Policy& policy) {
  const auto limits = limits_by_name(policy.limits);
  Diagnostics errors;
  for (const LimitAssertion& assertion : policy.assertions.limits) {
    const auto limit = limits.find(assertion.limit);
    if (limit == limits.end()) broken_invariant("an assertion names an unknown limit");
    if (!holds(limit->second.value, assertion.comparison, assertion.bound)) {
      errors.push_back(limit_error(assertion, limit->second));
    }
  }
  return errors;
}

}  // namespace policyc
