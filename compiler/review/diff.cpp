#include "compiler/review/diff.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "compiler/review/domains.h"

namespace policyc::compiler {
namespace {

using Comparer = Changes (*)(const Sides&);

enum class UnderCeiling : std::uint8_t { bound, free };
enum class Part : std::uint8_t { sandbox, contract };

struct Domain {
  std::string_view name;  // in reports; a released name never changes
  Part part;
  UnderCeiling under_ceiling;
  Comparer wider;
  Comparer neutral = nullptr;
};

constexpr Domain domains[] = {
    {"policy", Part::sandbox, UnderCeiling::bound, wider_settings, neutral_settings},
    {"syscalls", Part::sandbox, UnderCeiling::bound, wider_syscalls, neutral_syscalls},
    {"paths", Part::sandbox, UnderCeiling::bound, wider_paths, neutral_paths},
    {"scratch", Part::sandbox, UnderCeiling::bound, wider_scratch},
    {"programs", Part::sandbox, UnderCeiling::bound, wider_programs},
    {"code", Part::contract, UnderCeiling::bound, wider_code},
    {"environment", Part::sandbox, UnderCeiling::bound, wider_environment},
    {"limits", Part::sandbox, UnderCeiling::bound, wider_limits},
    {"network", Part::contract, UnderCeiling::bound, wider_network, neutral_network},
    {"secrets", Part::contract, UnderCeiling::bound, wider_secrets, neutral_secrets},
    // Under a ceiling, `wider_network` judges fetches too.
    {"fetches", Part::contract, UnderCeiling::free, wider_fetches},
    {"inputs", Part::contract, UnderCeiling::bound, wider_inputs},
    {"outputs", Part::contract, UnderCeiling::bound, wider_outputs},
    {"layers", Part::contract, UnderCeiling::bound, wider_layers},
    {"approval", Part::contract, UnderCeiling::bound, wider_approval},
    {"session", Part::contract, UnderCeiling::bound, wider_session, neutral_session},
    {"postconditions", Part::contract, UnderCeiling::bound, wider_postconditions},
    {"verifiers", Part::contract, UnderCeiling::bound, wider_verifiers, neutral_verifiers},
    {"frozen", Part::contract, UnderCeiling::bound, wider_frozen},
    // A ceiling's assertions are proved of the policy instead.
    {"assertions", Part::contract, UnderCeiling::free, removed_assertions},
};

Changes collect(const Sides& sides, Comparer Domain::* kind, std::optional<Part> only = {}) {
  Changes all;
  for (const Domain& domain : domains) {
    const bool is_free = sides.is_ceiling && domain.under_ceiling == UnderCeiling::free;
    if (is_free || domain.*kind == nullptr || (only && domain.part != *only)) continue;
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

// Two policies are compared as they are now, and as they will be after each grant with `until` has
// ended.
Changes wider_at_any_time(const Sides& sides) {
  Changes all = collect(sides, &Domain::wider);
  const std::set<Timestamp> times = ending_times(sides.before, sides.after);
  if (times.empty()) return all;
  std::set<decltype(wording_of({}))> reported;
  for (const Change& change : all) reported.insert(wording_of(change));
  for (const Timestamp time : times) {
    const Sides then{policy_at(sides.before, time), policy_at(sides.after, time), sides.solver,
                     sides.is_ceiling, sides.is_swapped};
    for (Change& change : collect(then, &Domain::wider)) {
      if (!reported.insert(wording_of(change)).second) continue;
      change.subject += " after " + last_day_before(time);
      change.query.clear();  // `query` would answer for today
      all.push_back(std::move(change));
    }
  }
  return all;
}

}  // namespace

Changes narrowings_beside(const Changes& widenings, Changes reversed) {
  std::set<decltype(wording_of({}))> reported;
  for (const Change& change : widenings) reported.insert(wording_of(change));
  for (Change& change : reversed) std::swap(change.before, change.after);
  std::erase_if(reversed,
                [&](const Change& change) { return reported.contains(wording_of(change)); });
  return reversed;
}

std::set<Timestamp> ending_times(const Policy& one, const Policy& other) {
  std::set<Timestamp> times;
  for (const Policy* side : {&one, &other}) {
    for (const LaterPolicy& later : side->later) times.insert(later.from);
  }
  return times;
}

Changes wider_sandbox(const Sides& sides) { return collect(sides, &Domain::wider, Part::sandbox); }

PolicyDiff diff_policies(const Policy& before, const Policy& after) {
  Solver solver;
  PolicyDiff diff;
  diff.widenings = wider_at_any_time({before, after, solver});
  diff.narrowings =
      narrowings_beside(diff.widenings, wider_at_any_time({after, before, solver, false, true}));
  diff.neutral = collect({before, after, solver}, &Domain::neutral);
  return diff;
}

Changes find_widenings(const Policy& before, const Policy& after) {
  Solver solver;
  return wider_at_any_time({before, after, solver});
}

Changes find_excess(const Policy& policy, const Policy& ceiling) {
  Solver solver;
  return wider_at_any_time({ceiling, policy, solver, true});
}

}  // namespace policyc::compiler
