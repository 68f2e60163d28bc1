// A verifier counts twice: as a check, which must not be lost or changed, and as a sandbox, which
// must not grant more. A new one's sandbox is held against the old job's, in which any approved
// code could already run.
#include <algorithm>

#include "compiler/analysis/compare/domains.h"
#include "runtime/format/digest.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

// Either side may be null.
struct Pair {
  const VerifierBlock* old;
  const VerifierBlock* now;
};

using Likeness = bool (*)(const VerifierBlock&, const VerifierBlock&);

bool same_name(const VerifierBlock& old, const VerifierBlock& now) { return old.name == now.name; }

bool same_program(const VerifierBlock& old, const VerifierBlock& now) {
  return old.command.value == now.command.value && old.code.value == now.code.value;
}

bool same_in_both(const VerifierBlock& old, const VerifierBlock& now) {
  return same_name(old, now) && same_program(old, now);
}

// One to one, and the most alike first, so that a renaming is no change.
std::vector<Pair> pair_up(const Sides& sides) {
  std::vector<Pair> pairs;
  std::vector<const VerifierBlock*> unpaired;
  pairs.reserve(sides.before.verifiers.size() + sides.after.verifiers.size());
  unpaired.reserve(sides.after.verifiers.size());
  for (const VerifierBlock& old : sides.before.verifiers) pairs.push_back({&old, nullptr});
  for (const VerifierBlock& now : sides.after.verifiers) unpaired.push_back(&now);
  for (const Likeness is_like : {same_in_both, same_program, same_name}) {
    for (Pair& pair : pairs) {
      const auto found = std::ranges::find_if(
          unpaired, [&](const VerifierBlock* now) { return is_like(*pair.old, *now); });
      if (pair.now != nullptr || found == unpaired.end()) continue;
      pair.now = *found;
      unpaired.erase(found);
    }
  }
  for (const VerifierBlock* now : unpaired) pairs.push_back({nullptr, now});
  return pairs;
}

void add_for(const VerifierBlock& verifier, Changes found, Changes& changes) {
  for (Change& change : found) {
    change.subject += " of verifier " + verifier.name;
    change.after.origin = written_or(change.after.origin, verifier.policy_origin);
    change.query.clear();  // `query` would answer for the job
    changes.push_back(std::move(change));
  }
}

std::string code_text(const std::vector<FrozenFile>& code) {
  static constexpr std::size_t shown_length = 19;
  std::vector<std::string> files;
  files.reserve(code.size());
  for (const FrozenFile& file : code)
    files.push_back(file.name + " " + to_string(digest_of(file.content)).substr(0, shown_length));
  return files.empty() ? "none" : join(files, ", ");
}

// What a program accepts cannot be decided, so whatever steers it counts.
Changes changed_check(const VerifierBlock& old, const VerifierBlock& now) {
  Changes changes;
  const auto add = [&](std::string subject, Stance before, Stance after) {
    changes.push_back({.subject = std::move(subject),
                       .before = std::move(before),
                       .after = std::move(after),
                       .example = "be accepted with outputs that only one side's verifier passes",
                       .certain = false});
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

Change lost(const VerifierBlock& old) {
  return {"verifier " + old.name,
          {shell_words(old.command.value), old.origin},
          {"absent"},
          "be accepted without its check"};
}

}  // namespace

Changes wider_verifiers(const Sides& sides) {
  Changes changes;
  const auto compare_sandbox = [&](const Policy& bound, const VerifierBlock& verifier) {
    add_for(verifier, wider_sandbox({bound, verifier.policy, sides.solver, sides.is_ceiling}),
            changes);
  };
  if (sides.is_ceiling) {
    for (const VerifierBlock& now : sides.after.verifiers) compare_sandbox(sides.before, now);
    return changes;
  }
  for (const auto& [old, now] : pair_up(sides)) {
    if (now == nullptr) {
      changes.push_back(lost(*old));
      continue;
    }
    if (old != nullptr) add_for(*now, changed_check(*old, *now), changes);
    compare_sandbox(old != nullptr ? old->policy : sides.before, *now);
  }
  return changes;
}

Changes neutral_verifiers(const Sides& sides) {
  Changes changes;
  for (const auto& [old, now] : pair_up(sides)) {
    if (old == nullptr || now == nullptr) continue;
    add_for(*now, neutral_sandbox({old->policy, now->policy, sides.solver}), changes);
  }
  return changes;
}

}  // namespace policyc
