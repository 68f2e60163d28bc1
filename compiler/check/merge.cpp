#include "compiler/check/merge.h"

#include "compiler/check/setting_values.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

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
  if (kind == Block::packages) return "packages block";
  return kind == Block::network ? "network block" : to_string(kind);
}

}  // namespace

std::unordered_set<std::size_t> used_by(Checker& checker, const Draft& draft,
                                        std::vector<std::size_t> users, Span span) {
  std::unordered_set<std::size_t> reached;
  while (!users.empty()) {
    const Instance& user = draft.instances[users.back()];
    users.pop_back();
    if (!checker.spend(user.uses.size(), span)) break;
    for (const std::size_t used : user.uses) {
      if (reached.insert(used).second) users.push_back(used);
    }
  }
  return reached;
}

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
    return;
  }
  const bool is_final = earlier.is_final || proposal.is_final;
  if (explains_more(proposal, earlier)) earlier = std::move(proposal);
  earlier.is_final = is_final;
}

const SettingProposal* decide(Checker& checker, const Draft& draft, std::string_view key,
                              const Proposals& proposals) {
  // The policy's own body is instance 0, and is above all others.
  const auto& [first_instance, first] = *proposals.begin();
  if (first_instance == 0 || proposals.size() == 1) return first.value ? &first : nullptr;

  std::vector<std::size_t> proposers;
  for (const auto& proposal : proposals) proposers.push_back(proposal.first);
  const auto overruled = used_by(checker, draft, std::move(proposers), first.origin.span);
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

DecidedSetting& BlockReader::record(std::string_view name) {
  DecidedSetting& decided = draft_->decided[{kind_, name_, std::string(name)}];
  decided.info = find_setting(kind_, name.substr(0, name.find(' ')));
  return decided;
}

void BlockReader::forget(std::string_view name) {
  draft_->decided.erase({kind_, name_, std::string(name)});
}

// Every `final` line binds, however the instances use each other.
void BlockReader::check_final(std::string_view name, const SettingProposal& chosen) {
  DecidedSetting& decided = record(name);
  const SettingInfo& setting = *decided.info;
  for (const auto& [instance, proposal] : block_->settings.find(name)->second) {
    if (!proposal.is_final || !proposal.value) continue;
    const SettingValue bound = as_decided(setting, *proposal.value);
    if (!decided.final_bound || is_no_wider(setting, bound, decided.final_bound->value))
      decided.final_bound = {bound, proposal.origin};
    if (is_no_wider(setting, *chosen.value, *proposal.value)) continue;
    checker_->report(
        {Code::final_setting,
         chosen.origin.span,
         fmt::format("`{}` is final at {}", name, shortened(value_text(setting, bound), 100)),
         "remove this line or make it as strict, or ask the profile's owners to change it",
         {{proposal.origin.span, "it is made final here"}}});
  }
}

Setting<SettingValue> BlockReader::get(std::string_view name) {
  DecidedSetting& decided = record(name);
  const SettingInfo& setting = *decided.info;
  const bool has_default = setting.presence == Presence::defaulted;
  if (!is_written(name)) {
    if (setting.presence == Presence::required) missing_.push_back(&setting);
    if (has_default) decided.value = default_of(*checker_, setting);
    decided.equals_default = true;
    return {decided.value.value_or(SettingValue{})};
  }
  const SettingProposal* chosen =
      decide(*checker_, *draft_, name, block_->settings.find(name)->second);
  if (chosen == nullptr) return {};
  check_final(name, *chosen);
  decided.value = as_decided(setting, *chosen->value);
  decided.origin = chosen->origin;
  decided.equals_default = has_default && decided.value == default_of(*checker_, setting);
  return {*chosen->value, chosen->origin};
}

Amount BlockReader::amount_or(std::string_view name, std::uint64_t derived) {
  const Amount amount = is_written(name) ? number<std::uint64_t>(name) : Amount{derived};
  DecidedSetting& decided = record(name);
  decided.value = {amount.value};
  decided.equals_default = amount.value == derived;
  return amount;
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
