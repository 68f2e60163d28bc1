// A verifier counts twice: as a check, which must not be lost or changed, and as a sandbox, which
// must not grant more. A new one's sandbox is held against the old job's, in which any approved
// code could already run.
//
// What a program accepts cannot be decided, so a check is changed by whatever steers it, even by
// being given less: with `grep` hidden, `! grep -q SECRET …` passes every file.
#include <algorithm>
#include <functional>

#include "compiler/review/domains.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// Either side may be null.
struct Pair {
  const VerifierBlock* old;
  const VerifierBlock* now;
};

using Likeness = std::function<bool(const VerifierBlock&, const VerifierBlock&)>;

bool same_name(const VerifierBlock& old, const VerifierBlock& now) { return old.name == now.name; }

bool same_program(const VerifierBlock& old, const VerifierBlock& now) {
  return old.command.value == now.command.value && old.code.value == now.code.value;
}

bool same_in_both(const VerifierBlock& old, const VerifierBlock& now) {
  return same_name(old, now) && same_program(old, now);
}

void add_for(const VerifierBlock& verifier, Changes found, Changes& changes) {
  for (Change& change : found) {
    change.subject += " of verifier " + verifier.name;
    change.after.origin = written_or(change.after.origin, verifier.policy_origin);
    change.query.clear();  // `query` would answer for the job
    changes.push_back(std::move(change));
  }
}

Change as_changed_check(Change change) {
  change.example = "be accepted with outputs that only one side's verifier passes";
  change.certain = false;
  change.remedy =
      "leave the verifier and its inputs as they were, since with less it may check less";
  return change;
}

Changes changed_program(const VerifierBlock& old, const VerifierBlock& now) {
  Changes changes;
  const auto add = [&](std::string subject, Stance before, Stance after) {
    changes.push_back(as_changed_check({std::move(subject), std::move(before), std::move(after)}));
  };
  if (old.code.value != now.code.value) {
    add("code", {code_text(old.code.value), written_or(old.code.origin, old.origin)},
        {code_text(now.code.value), written_or(now.code.origin, now.origin)});
  }
  if (old.command.value != now.command.value) {
    add("command", {shell_words(old.command.value), old.command.origin},
        {shell_words(now.command.value), now.command.origin});
  }
  return changes;
}

// Every difference between two sandboxes, in either direction or in neither.
Changes changed_sandbox(const Policy& old, const Policy& now, Solver& solver) {
  const Sides sides{old, now, solver};
  Changes changes = wider_sandbox(sides);
  Changes others = narrowings_beside(changes, wider_sandbox({now, old, solver}));
  append(others, neutral_syscalls(sides));
  append(others, neutral_paths(sides));
  std::ranges::transform(others, std::back_inserter(changes), as_changed_check);
  return changes;
}

Changes changed_check(const VerifierBlock& old, const VerifierBlock& now, const Sides& jobs) {
  Changes changes = changed_program(old, now);
  append(changes, changed_sandbox(old.policy, now.policy, jobs.solver));
  append(changes,
         removed_assertions({old.policy, now.policy, jobs.solver, false, jobs.is_swapped}));
  return changes;
}

// One to one, and the most alike first, so that a renaming is no change.
std::vector<Pair> pair_up(const Sides& sides) {
  std::vector<Pair> pairs;
  std::vector<const VerifierBlock*> unpaired;
  pairs.reserve(sides.before.verifiers.size() + sides.after.verifiers.size());
  unpaired.reserve(sides.after.verifiers.size());
  for (const VerifierBlock& old : sides.before.verifiers) pairs.push_back({&old, nullptr});
  for (const VerifierBlock& now : sides.after.verifiers) unpaired.push_back(&now);
  // Two verifiers may run one program in different sandboxes.
  const auto same_check = [&](const VerifierBlock& old, const VerifierBlock& now) {
    return same_program(old, now) && changed_check(old, now, sides).empty();
  };
  const auto same_in_all = [&](const VerifierBlock& old, const VerifierBlock& now) {
    return same_name(old, now) && same_check(old, now);
  };
  for (const Likeness& is_like : std::initializer_list<Likeness>{
           same_in_all, same_check, same_in_both, same_program, same_name}) {
    for (Pair& pair : pairs) {
      if (pair.now != nullptr) continue;
      const auto found = std::ranges::find_if(
          unpaired, [&](const VerifierBlock* now) { return is_like(*pair.old, *now); });
      if (found == unpaired.end()) continue;
      pair.now = *found;
      unpaired.erase(found);
    }
  }
  for (const VerifierBlock* now : unpaired) pairs.push_back({nullptr, now});
  return pairs;
}

// Where the job may run only frozen code, a verifier must not be the way to run other code.
Changes other_code(const Policy& job, const VerifierBlock& now) {
  const auto& allowed = job.process.code;
  if (allowed.value.empty() || now.code.value.empty() || now.code.value == allowed.value) return {};
  return {{"code",
           {code_text(allowed.value), allowed.origin},
           {code_text(now.code.value), now.code.origin},
           "run other code"}};
}

Change lost(const VerifierBlock& old) {
  return {.subject = "verifier " + old.name,
          .before = {shell_words(old.command.value), old.origin},
          .after = {"absent"},
          .example = "be accepted without its check",
          .remedy = "add the same `verify` block"};
}

}  // namespace

Changes wider_verifiers(const Sides& sides) {
  Changes changes;
  const VerifierBlock* kept = nullptr;
  for (const auto& [old, now] : pair_up(sides)) {
    if (now == nullptr) {
      changes.push_back(lost(*old));
    } else if (old == nullptr) {
      add_for(*now, wider_sandbox({sides.before, now->policy, sides.solver, sides.is_ceiling}),
              changes);
      add_for(*now, other_code(sides.before, *now), changes);
    } else {
      add_for(*now, changed_check(*old, *now, sides), changes);
      kept = now;
    }
  }
  if (kept == nullptr) return changes;
  // All verifiers are given the same, so one stands for them.
  Changes withheld = withheld_inputs(sides);
  std::ranges::transform(withheld, withheld.begin(), as_changed_check);
  add_for(*kept, std::move(withheld), changes);
  return changes;
}

Changes neutral_verifiers(const Sides& sides) {
  Changes changes;
  for (const auto& [old, now] : pair_up(sides)) {
    if (old == nullptr || now == nullptr) continue;
    add_for(*now, neutral_settings({old->policy, now->policy, sides.solver}), changes);
  }
  return changes;
}

}  // namespace policyc::compiler
