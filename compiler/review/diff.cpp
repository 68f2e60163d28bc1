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
    {"environment", Part::sandbox, UnderCeiling::free, wider_environment},
    {"limits", Part::sandbox, UnderCeiling::bound, wider_limits},
    {"network", Part::contract, UnderCeiling::bound, wider_network, neutral_network},
    {"secrets", Part::contract, UnderCeiling::bound, wider_secrets, neutral_secrets},
    // Under a ceiling, `wider_network` judges fetches too.
    {"fetches", Part::contract, UnderCeiling::free, wider_fetches},
    {"inputs", Part::contract, UnderCeiling::bound, wider_inputs},
    {"outputs", Part::contract, UnderCeiling::bound, wider_outputs},
    {"approval", Part::contract, UnderCeiling::bound, wider_approval},
    {"postconditions", Part::contract, UnderCeiling::bound, wider_postconditions},
    {"verifiers", Part::contract, UnderCeiling::bound, wider_verifiers, neutral_verifiers},
    {"frozen", Part::contract, UnderCeiling::free, wider_frozen},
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

}  // namespace

Changes narrowings_beside(const Changes& widenings, Changes reversed) {
  std::set<decltype(wording_of({}))> reported;
  for (const Change& change : widenings) reported.insert(wording_of(change));
  for (Change& change : reversed) std::swap(change.before, change.after);
  std::erase_if(reversed,
                [&](const Change& change) { return reported.contains(wording_of(change)); });
  return reversed;
}

Changes wider_sandbox(const Sides& sides) { return collect(sides, &Domain::wider, Part::sandbox); }

PolicyDiff diff_policies(const Policy& before, const Policy& after) {
  Solver solver;
  PolicyDiff diff;
  diff.widenings = collect({before, after, solver}, &Domain::wider);
  diff.narrowings = narrowings_beside(
      diff.widenings, collect({after, before, solver, false, true}, &Domain::wider));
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

}  // namespace policyc::compiler
