#include "compiler/analysis/compare/diff.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "compiler/analysis/compare/domains.h"

namespace policyc {
namespace {

using Comparer = Changes (*)(const Sides&);

enum class UnderCeiling : std::uint8_t { bound, free };

struct Domain {
  std::string_view name;  // in reports; a released name never changes
  UnderCeiling under_ceiling;
  Comparer wider;
  Comparer neutral = nullptr;
};

constexpr Domain domains[] = {
    {"policy", UnderCeiling::bound, wider_settings, neutral_settings},
    {"syscalls", UnderCeiling::bound, wider_syscalls, neutral_syscalls},
    {"paths", UnderCeiling::bound, wider_paths, neutral_paths},
    {"scratch", UnderCeiling::bound, wider_scratch},
    {"programs", UnderCeiling::bound, wider_programs},
    {"environment", UnderCeiling::free, wider_environment},
    {"limits", UnderCeiling::bound, wider_limits},
    {"inputs", UnderCeiling::bound, wider_inputs},
    {"outputs", UnderCeiling::bound, wider_outputs},
    {"approval", UnderCeiling::bound, wider_approval},
    {"postconditions", UnderCeiling::free, wider_postconditions},
    {"assertions", UnderCeiling::free, nullptr, removed_assertions},
};

Changes collect(const Sides& sides, Comparer Domain::* kind) {
  Changes all;
  for (const Domain& domain : domains) {
    const bool is_free = sides.is_ceiling && domain.under_ceiling == UnderCeiling::free;
    if (is_free || domain.*kind == nullptr) continue;
    for (Change& change : (domain.*kind)(sides)) {
      change.domain = domain.name;
      all.push_back(std::move(change));
    }
  }
  return all;
}

auto wording_of(const Change& change) {
  return std::tuple(change.domain, change.subject, change.before.value, change.after.value);
}

// A value that was replaced by an unrelated one shows in both directions. It counts as a widening.
Changes narrowings_beside(const Changes& widenings, const Sides& swapped) {
  std::set<decltype(wording_of({}))> reported;
  for (const Change& change : widenings) reported.insert(wording_of(change));
  Changes narrowings = collect(swapped, &Domain::wider);
  for (Change& change : narrowings) std::swap(change.before, change.after);
  std::erase_if(narrowings,
                [&](const Change& change) { return reported.contains(wording_of(change)); });
  return narrowings;
}

}  // namespace

PolicyDiff diff_policies(const Policy& before, const Policy& after) {
  Solver solver;
  PolicyDiff diff;
  diff.widenings = collect({before, after, solver}, &Domain::wider);
  diff.narrowings = narrowings_beside(diff.widenings, {after, before, solver});
  diff.neutral = collect({before, after, solver}, &Domain::neutral);
  return diff;
}

Changes find_widenings(const Policy& before, const Policy& after) {
  Solver solver;
  return collect({before, after, solver}, &Domain::wider);
}

Changes find_excess(const Policy& policy, const Policy& ceiling) {
  Solver solver;
  return collect({ceiling, policy, solver, true}, &Domain::wider);
}

}  // namespace policyc
