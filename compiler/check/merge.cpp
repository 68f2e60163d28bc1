#include "compiler/check/merge.h"

#include <unordered_set>

#include "compiler/check/setting_values.h"
#include "runtime/base/text.h"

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

std::string_view sample_of(const SettingInfo& setting) {
  if (setting.type == SettingType::command) return "[\"…\"]";
  return setting.choices.empty() ? "\"…\"" : split(setting.choices, ' ')[0];
}

std::string_view noun_for(Block kind) {
  if (kind == Block::verify) return "verifier";
  return kind == Block::network ? "network block" : to_string(kind);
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

Setting<SettingValue> BlockReader::get(std::string_view name) {
  if (is_written(name)) {
    const SettingProposal* chosen =
        decide(*checker_, *draft_, name, block_->settings.find(name)->second);
    return chosen != nullptr ? Setting{*chosen->value, chosen->origin} : Setting<SettingValue>{};
  }
  const SettingInfo& setting = *find_setting(kind_, name);
  if (setting.presence == Presence::defaulted) return {default_of(*checker_, setting)};
  if (setting.presence == Presence::required) missing_.push_back(&setting);
  return {};
}

Setting<std::string> BlockReader::text(std::string_view name) {
  auto [value, origin] = get(name);
  return {value.words.empty() ? "" : std::move(value.words[0]), std::move(origin)};
}

Setting<std::optional<std::string>> BlockReader::optional_text(std::string_view name) {
  auto [value, origin] = get(name);
  if (value.words.empty()) return {};
  return {std::move(value.words[0]), std::move(origin)};
}

Setting<std::vector<std::string>> BlockReader::words(std::string_view name) {
  auto [value, origin] = get(name);
  return {std::move(value.words), std::move(origin)};
}

Setting<CountRange> BlockReader::range(std::string_view name) {
  auto [value, origin] = get(name);
  return {{value.number, value.most}, std::move(origin)};
}

std::vector<std::string> BlockReader::keys(const std::string& name) const {
  std::vector<std::string> found;
  for (const auto& setting : block_->settings) {
    if (setting.first.starts_with(name + " "))
      found.push_back(setting.first.substr(name.size() + 1));
  }
  return found;
}

void BlockReader::report_missing(Span span) const {
  if (missing_.empty() || !is_whole()) return;
  std::vector<std::string> names;
  std::vector<std::string> lines;
  for (const SettingInfo* setting : missing_) {
    names.emplace_back(setting->name);
    lines.push_back(fmt::format("{} = {}", setting->name, sample_of(*setting)));
  }
  checker_->report({Code::missing_setting, span,
                    fmt::format("this {} has no `{}`", noun_for(kind_), join(names, "` and no `")),
                    fmt::format("add `{}`", join(lines, "` and `"))});
}

}  // namespace policyc::compiler
