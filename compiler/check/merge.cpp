#include "compiler/check/merge.h"

#include <unordered_set>

namespace policyc::compiler {
namespace {

std::unordered_set<std::size_t> find_overruled(Checker& checker, const Draft& draft,
                                               const Proposals& proposals) {
  std::unordered_set<std::size_t> overruled;
  std::vector<std::size_t> pending;
  for (const auto& proposal : proposals) pending.push_back(proposal.first);
  while (!pending.empty()) {
    const Instance& user = draft.instances[pending.back()];
    pending.pop_back();
    if (!checker.spend(user.uses.size(), proposals.begin()->second.origin.span)) break;
    for (const std::size_t used : user.uses) {
      if (overruled.insert(used).second) pending.push_back(used);
    }
  }
  return overruled;
}

// Of two that agree, the one with a reason is kept, whichever was written first.
bool explains_more(const SettingProposal& proposal, const SettingProposal& other) {
  return other.origin.reason.empty() && !proposal.origin.reason.empty();
}

}  // namespace

void propose(const Site& site, BlockDraft& block, const std::string& key,
             SettingProposal proposal) {
  const auto [entry, is_new] = block.settings[key].try_emplace(site.instance, proposal);
  SettingProposal& earlier = entry->second;
  if (is_new || !earlier.value || !proposal.value) return;
  if (earlier.value != proposal.value) {
    site.checker.report({Code::conflicting_settings,
                         proposal.origin.span,
                         fmt::format("`{}` is set twice, to different values", key),
                         "remove one; the later does not replace the earlier",
                         {{earlier.origin.span, "it is also set here"}}});
  } else if (explains_more(proposal, earlier)) {
    earlier = std::move(proposal);
  }
}

const SettingProposal* decide(Checker& checker, const Draft& draft, std::string_view key,
                              const Proposals& proposals) {
  // The policy's own body is instance 0, and is above all others.
  const auto& [first_instance, first] = *proposals.begin();
  if (first_instance == 0 || proposals.size() == 1) return first.value ? &first : nullptr;

  const auto overruled = find_overruled(checker, draft, proposals);
  const SettingProposal* chosen = nullptr;
  for (const auto& [instance, proposal] : proposals) {
    if (overruled.contains(instance)) continue;
    if (!proposal.value) return nullptr;
    if (chosen != nullptr && chosen->value != proposal.value) {
      const bool is_one_line = chosen->origin.span == proposal.origin.span;
      checker.report(
          {Code::conflicting_settings,
           proposal.origin.span,
           is_one_line ? fmt::format("two uses of this profile disagree on `{}`", key)
                       : fmt::format("two profiles disagree on `{}`", key),
           fmt::format("decide it: set `{}` in the policy or profile that uses both", key),
           {{chosen->origin.span, "the other value is set here"}}});
      return nullptr;
    }
    if (chosen == nullptr || explains_more(proposal, *chosen)) chosen = &proposal;
  }
  return chosen;
}

}  // namespace policyc::compiler
