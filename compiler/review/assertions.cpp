// Assertions grant nothing, but one that is dropped no longer guards later changes.
#include <algorithm>

#include "compiler/analysis/grant_search.h"
#include "compiler/analysis/path_search.h"
#include "compiler/analysis/pattern_search.h"
#include "compiler/analysis/request_spellings.h"
#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/settings.h"
#include "compiler/review/domains.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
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

// The assertions that must say all that an old one did.
struct Successors {
  const Assertions& kept;
  Solver& solver;
};

// Each of these gives a part of the old assertion that the new ones do not state, or nothing.

std::string lost_part(const Successors& sides, const SyscallAssertion& old) {
  for (const Architecture architecture : all_architectures) {
    for (const auto& [number, condition, written] : old.calls[architecture]) {
      const Condition kept = asserted_of(sides.kept, old.always, architecture, number);
      const auto lost = sides.solver.find_arguments(all_of({condition, negation(kept)}));
      if (lost && !*lost) continue;
      return fmt::format("{} syscall {}", old.always ? "always" : "never",
                         find_syscall(architecture, number)->name);
    }
  }
  return "";
}

std::string lost_part(const Successors& sides, const PathAssertion& old) {
  Patterns kept;
  for (const PathAssertion& other : sides.kept.paths) {
    if (other.access != old.access) continue;
    std::ranges::transform(other.patterns, std::back_inserter(kept), with_all_beneath);
  }
  for (const std::string& pattern : old.patterns) {
    if (is_subset({with_all_beneath(pattern)}, kept)) continue;
    return fmt::format("never {} {}", to_string(old.access), pattern);
  }
  return "";
}

std::string lost_certainty(const Successors& sides, const PathAssertion& old) {
  for (const std::string& path : old.patterns) {
    const auto covers = [&](const PathAssertion& other) {
      return other.access == old.access &&
             std::ranges::any_of(other.patterns, [&](auto& own) { return is_within(path, own); });
    };
    if (std::ranges::none_of(sides.kept.always_paths, covers))
      return fmt::format("always {} {}", to_string(old.access), path);
  }
  return "";
}

// If some amount breaks the old bound and keeps the new ones, one beside a bound does.
bool loses_amount(const SettingAssertion& old, const std::vector<SettingAssertion>& kept) {
  const auto is_lost_at = [&](std::uint64_t amount) {
    const SettingValue value{amount};
    return !holds(old, value) &&
           std::ranges::all_of(kept, [&](const auto& other) { return holds(other, value); });
  };
  const auto is_lost_beside = [&](const SettingAssertion& mark) {
    return std::ranges::any_of(mark.values, [&](const std::optional<SettingValue>& value) {
      const std::uint64_t bound = value.value_or(SettingValue{}).number;
      return is_lost_at(bound - (bound > 0 ? 1 : 0)) || is_lost_at(bound) || is_lost_at(bound + 1);
    });
  };
  return is_lost_beside(old) || std::ranges::any_of(kept, is_lost_beside);
}

std::string lost_part(const Successors& sides, const SettingAssertion& old) {
  std::vector<SettingAssertion> kept = sides.kept.settings;
  std::erase_if(kept, [&](const SettingAssertion& other) { return other.subject != old.subject; });
  if (is_ordered(*old.setting)) return kept.empty() || loses_amount(old, kept) ? old.subject : "";
  const auto implies_old = [&](const SettingAssertion& other) {
    const bool names_all_values =
        other.comparison == Comparison::equal || (!other.comparison && !old.comparison);
    if (!names_all_values) return other.comparison == old.comparison && other.values == old.values;
    return std::ranges::all_of(other.values, [&](auto& value) { return holds(old, value); });
  };
  return std::ranges::any_of(kept, implies_old) ? "" : old.subject;
}

std::string lost_part(const Successors& sides, const SecretAssertion& old) {
  std::vector<std::string> lost = old.names;
  for (const SecretAssertion& other : sides.kept.secrets) {
    if (other.names.empty()) return "";
    for (const std::string& name : other.names) std::erase(lost, name);
  }
  if (old.names.empty()) return "never secret";
  return lost.empty() ? "" : "never secret " + lost.front();
}

Patterns asserted_paths(const Assertions& assertions, const std::string& method,
                        const UrlPattern& place) {
  Patterns paths;
  for (const RequestAssertion& assertion : assertions.requests) {
    if (!rules_out(assertion, method)) continue;
    for (const UrlPattern& url : assertion.urls) {
      if (url.protocol == place.protocol && covers_host(url.host, place.host) &&
          (!url.port || url.port == place.port)) {
        std::ranges::move(spellings_of(url.path), std::back_inserter(paths));
      }
    }
  }
  return paths;
}

std::string lost_part(const Successors& sides, const RequestAssertion& old) {
  if (!sides.kept.never_network.empty()) return "";
  for (const std::string& method : old.methods) {
    for (const UrlPattern& url : old.urls) {
      if (!find_url_path({spellings_of(url.path)}, asserted_paths(sides.kept, method, url)))
        continue;
      const std::string place = url.host + (url.port ? fmt::format(":{}", *url.port) : "");
      if (url.protocol == Protocol::tcp) return "never tcp " + place;
      return fmt::format("never request {} {}://{}{}", method, to_string(url.protocol), place,
                         url.path);
    }
  }
  return "";
}

struct Loss {
  std::string part;
  Origin origin;
};

std::vector<Loss> find_losses(const Assertions& before, const Successors& sides);

// It is kept if its claim now always holds, if its condition never can, or if its claim is made
// under a condition that is at least as wide.
std::string lost_part(const Successors& sides, const GuardedAssertion& old) {
  const std::vector<Loss> lost = find_losses(old.claim, sides);
  if (lost.empty() || find_losses(old.unless, sides).empty()) return "";
  for (const GuardedAssertion& other : sides.kept.guarded) {
    if (find_losses(old.claim, {other.claim, sides.solver}).empty() &&
        find_losses(old.unless, {other.unless, sides.solver}).empty()) {
      return "";
    }
  }
  return lost.front().part + " if " + old.guard_text;
}

std::vector<Loss> find_losses(const Assertions& before, const Successors& sides) {
  std::vector<Loss> losses;
  const auto add = [&](std::string part, const Origin& origin) {
    if (!part.empty()) losses.push_back({std::move(part), origin});
  };
  const auto add_all = [&](const auto& assertions) {
    for (const auto& old : assertions) add(lost_part(sides, old), old.origin);
  };
  add_all(before.syscalls);
  add_all(before.paths);
  for (const auto& old : before.always_paths) add(lost_certainty(sides, old), old.origin);
  add_all(before.settings);
  add_all(before.requests);
  if (!before.never_network.empty() && sides.kept.never_network.empty())
    add("never network", before.never_network.front());
  add_all(before.secrets);
  add_all(before.guarded);
  return losses;
}

// Where an old block is gone, any new one of its kind may be the same under another name.
bool succeeds(const Sides& sides, const SettingKey& key, const SettingKey& old) {
  if (key.block != old.block || key.name != old.name) return false;
  return sides.after.settings.contains(old) ? key == old : !sides.before.settings.contains(key);
}

// `final` guards later changes as an assertion does.
Changes loosened_finals(const Sides& sides) {
  Changes changes;
  for (const auto& [old_key, old] : sides.before.settings) {
    if (!old.final_bound) continue;
    const auto stance_of = [&](const Setting<SettingValue>& line) {
      return Stance{"final at " + shortened(value_text(*old.info, line.value), 100), line.origin};
    };
    for (const auto& [key, now] : sides.after.settings) {
      const auto& bound = now.final_bound;
      if (!succeeds(sides, key, old_key) ||
          (bound && is_no_wider(*old.info, bound->value, old.final_bound->value))) {
        continue;
      }
      changes.push_back({"final " + dotted_name(key), stance_of(*old.final_bound),
                         bound ? stance_of(*bound) : Stance{"not final", now.origin},
                         "compile after a later change that raises it"});
    }
  }
  return changes;
}

}  // namespace

Changes removed_assertions(const Sides& sides) {
  // A new assertion takes nothing from the job, so it is no narrowing.
  if (sides.is_swapped) return {};
  Changes changes = loosened_finals(sides);
  for (const auto& [part, origin] :
       find_losses(sides.before.assertions, {sides.after.assertions, sides.solver})) {
    changes.push_back({"assert " + part,
                       {"asserted", origin},
                       {"not asserted"},
                       "compile after a later change that breaks it"});
  }
  return changes;
}

}  // namespace policyc::compiler
