// Assertions grant nothing, but one that is dropped no longer guards later changes.
#include <algorithm>

#include "compiler/analysis/compare/domains.h"
#include "compiler/analysis/pattern_search.h"
#include "compiler/analysis/request_search.h"
#include "compiler/analysis/syscalls/formulas.h"
#include "runtime/format/syscalls/syscall_table.h"

namespace policyc {
namespace {

Condition asserted_of(const Assertions& assertions, bool always, Architecture architecture,
                      SyscallNumber number) {
  std::vector<Condition> conditions;
  for (const SyscallAssertion& assertion : assertions.syscalls) {
    for (const CallMatch& call : assertion.calls[architecture]) {
      if (assertion.always == always && call.number == number) conditions.push_back(call.condition);
    }
  }
  return any_of(std::move(conditions));
}

// Each of these gives a part of the old assertion that the new ones do not state, or nothing.

std::string lost_part(const Sides& sides, const SyscallAssertion& old) {
  for (const Architecture architecture : all_architectures) {
    for (const auto& [number, condition] : old.calls[architecture]) {
      const Condition kept = asserted_of(sides.after.assertions, old.always, architecture, number);
      const auto lost = sides.solver.find_arguments(all_of({condition, negation(kept)}));
      if (lost && !*lost) continue;
      return fmt::format("{} syscall {}", old.always ? "always" : "never",
                         find_syscall(architecture, number)->name);
    }
  }
  return "";
}

std::string lost_part(const Sides& sides, const PathAssertion& old) {
  static constexpr std::array verbs{"read", "write", "execute"};
  Patterns kept;
  for (const PathAssertion& other : sides.after.assertions.paths) {
    if (other.access != old.access) continue;
    kept.insert(kept.end(), other.patterns.begin(), other.patterns.end());
  }
  for (const std::string& pattern : old.patterns) {
    if (is_subset({pattern}, kept)) continue;
    return fmt::format("never {} {}", verbs.at(static_cast<std::size_t>(old.access)), pattern);
  }
  return "";
}

std::string lost_part(const Sides& sides, const LimitAssertion& old) {
  const auto restates_it = [&](const LimitAssertion& other) {
    const bool is_upper =
        old.comparison == Comparison::less || old.comparison == Comparison::less_or_equal;
    return other.limit == old.limit && other.comparison == old.comparison &&
           (other.bound == old.bound || (is_upper && other.bound < old.bound));
  };
  return std::ranges::any_of(sides.after.assertions.limits, restates_it) ? ""
                                                                         : "limits." + old.limit;
}

Patterns asserted_paths(const Assertions& assertions, const std::string& method,
                        const UrlPattern& place) {
  Patterns paths;
  for (const RequestAssertion& assertion : assertions.requests) {
    if (std::ranges::count(assertion.methods, method) == 0) continue;
    for (const UrlPattern& url : assertion.urls) {
      if (url.protocol == place.protocol && covers_host(url.host, place.host) &&
          (!url.port || url.port == place.port)) {
        paths.push_back(url.path);
      }
    }
  }
  return paths;
}

std::string lost_part(const Sides& sides, const RequestAssertion& old) {
  if (!sides.after.assertions.never_network.empty()) return "";
  for (const std::string& method : old.methods) {
    for (const UrlPattern& url : old.urls) {
      if (!find_url_path({{url.path}}, asserted_paths(sides.after.assertions, method, url)))
        continue;
      return fmt::format("never request {} {}://{}{}{}", method, to_string(url.protocol), url.host,
                         url.port ? fmt::format(":{}", *url.port) : "", url.path);
    }
  }
  return "";
}

}  // namespace

Changes removed_assertions(const Sides& sides) {
  Changes changes;
  const auto report = [&](const std::string& part, const Origin& origin) {
    if (!part.empty())
      changes.push_back({"assert " + part, {"asserted", origin}, {"not asserted"}});
  };
  const Assertions& before = sides.before.assertions;
  for (const auto& old : before.syscalls) report(lost_part(sides, old), old.origin);
  for (const auto& old : before.paths) report(lost_part(sides, old), old.origin);
  for (const auto& old : before.limits) report(lost_part(sides, old), old.origin);
  for (const auto& old : before.requests) report(lost_part(sides, old), old.origin);
  if (!before.never_network.empty() && sides.after.assertions.never_network.empty()) {
    report("never network", before.never_network.front());
  }
  return changes;
}

}  // namespace policyc
