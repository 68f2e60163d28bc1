// Deciding settings.
//
// Instances form a graph by `use`. A proposal is overruled if another comes from an instance that
// uses its own, however indirectly. Those that remain must agree.
//
//   policy ─┬─ a (time = 1s) ── base (time = 9s)     a overrules base, b agrees with a: 1s
//           └─ b (time = 1s)
#pragma once

#include <unordered_set>

#include "compiler/check/draft.h"

namespace policyc::compiler {

// Reports two different values from one instance.
void propose(const Site& site, BlockDraft& block, const std::string& key, SettingProposal proposal);
// Reports a disagreement that nobody decides. Null if the value is wrong or disputed.
const SettingProposal* decide(Checker& checker, const Draft& draft, std::string_view key,
                              const Proposals& proposals);

// The instances that any of `users` uses, however indirectly.
std::unordered_set<std::size_t> used_by(Checker& checker, const Draft& draft,
                                        std::vector<std::size_t> users, Span span);

// The decided settings of one block, in the model's types. A wrong or missing value is empty. Each
// that is read is also recorded in the draft.
class BlockReader {
 public:
  BlockReader(Checker& checker, Draft& draft, Block kind, const std::string& name = "")
      : checker_(&checker),
        draft_(&draft),
        kind_(kind),
        name_(name),
        block_(&draft.blocks[{kind, name}]) {}

  [[nodiscard]] const Origin& origin() const { return block_->origin; }
  [[nodiscard]] bool is_written(std::string_view name) const {
    return block_->settings.contains(name);
  }
  // If not, a setting that seems to be missing may be in a statement that has an error.
  [[nodiscard]] bool is_whole() const {
    return !block_->has_lost_settings && !draft_->has_lost_blocks;
  }

  Setting<SettingValue> get(std::string_view name);
  Setting<std::string> text(std::string_view name);
  Setting<std::optional<std::string>> optional_text(std::string_view name);
  Setting<std::vector<std::string>> words(std::string_view name);
  Setting<CountRange> range(std::string_view name);

  // A quantity, a boolean or an enum.
  template <typename T>
  Setting<T> number(std::string_view name) {
    auto [value, origin] = get(name);
    return {T(value.number), std::move(origin)};
  }

  template <typename T>
  Setting<T> number_or(std::string_view name, T derived) {
    const auto [amount, origin] = amount_or(name, count_in(derived));
    return {T(amount), origin};
  }

  // For a setting that means nothing in this block.
  void forget(std::string_view name);

  // The keys that were given to a keyed setting.
  [[nodiscard]] std::vector<std::string> keys(const std::string& name) const;
  // Reports, in one error, the required settings that were asked for and not there.
  void report_missing(Span span) const;

 private:
  static std::uint64_t count_in(std::uint64_t count) { return count; }
  static std::uint64_t count_in(Size size) { return size.bytes; }
  static std::uint64_t count_in(Duration time) { return static_cast<std::uint64_t>(time.count()); }

  Amount amount_or(std::string_view name, std::uint64_t derived);
  DecidedSetting& record(std::string_view name);
  void check_final(std::string_view name, const SettingProposal& chosen);

  Checker* checker_;
  Draft* draft_;
  Block kind_;
  std::string name_;
  BlockDraft* block_;
  std::vector<const SettingInfo*> missing_;
};

}  // namespace policyc::compiler
