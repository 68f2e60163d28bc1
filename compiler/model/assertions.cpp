#include "compiler/model/assertions.h"

#include <algorithm>
#include <utility>

#include "compiler/model/evaluate.h"
#include "compiler/model/settings.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// A range must satisfy it with every number that it holds.
bool amount_holds(const SettingAssertion& assertion, const SettingValue& value) {
  const std::uint64_t least = value.number;
  const std::uint64_t most = std::max(least, value.most);
  const Comparison comparison = assertion.comparison.value_or(Comparison::equal);
  return std::ranges::any_of(assertion.values, [&](const std::optional<SettingValue>& given) {
    const std::uint64_t bound = given.value_or(SettingValue{}).number;
    if (comparison == Comparison::not_equal) return bound < least || bound > most;
    return compare(least, comparison, bound) && compare(most, comparison, bound);
  });
}

bool is_among(const SettingAssertion& assertion, const std::optional<SettingValue>& value) {
  if (std::ranges::count(assertion.values, value) > 0) return true;
  if (!value || value->words.size() < 2 || assertion.setting->type == SettingType::command)
    return false;
  return std::ranges::all_of(value->words, [&](const std::string& word) {
    return is_among(assertion, SettingValue{.words = {word}});
  });
}

}  // namespace

std::string to_string(const SettingAssertion& assertion) {
  static constexpr std::array signs{"==", "!=", "<", "<=", ">", ">="};
  const SettingInfo& setting = *assertion.setting;
  std::vector<std::string> values;
  values.reserve(assertion.values.size());
  for (const std::optional<SettingValue>& value : assertion.values) {
    values.push_back(value && setting.type == SettingType::range ? std::to_string(value->number)
                                                                 : value_text(setting, value));
  }
  if (assertion.comparison) {
    return fmt::format("{} {} {}", assertion.subject,
                       signs.at(std::to_underlying(*assertion.comparison)), values.at(0));
  }
  std::ranges::sort(values);
  return fmt::format("{} in [{}]", assertion.subject, join(values, ", "));
}

bool holds(const SettingAssertion& assertion, const std::optional<SettingValue>& value) {
  if (is_ordered(*assertion.setting))
    return amount_holds(assertion, value.value_or(SettingValue{}));
  if (!assertion.comparison) return is_among(assertion, value);
  return (value == assertion.values.front()) == (assertion.comparison == Comparison::equal);
}

void for_each_origin(Assertions& assertions, const std::function<void(Origin&)>& visit) {
  const auto visit_all = [&](auto& list) {
    for (auto& assertion : list) visit(assertion.origin);
  };
  visit_all(assertions.syscalls);
  visit_all(assertions.paths);
  visit_all(assertions.always_paths);
  visit_all(assertions.settings);
  visit_all(assertions.requests);
  visit_all(assertions.secrets);
  visit_all(assertions.guarded);
  for (Origin& origin : assertions.never_network) visit(origin);
  for (GuardedAssertion& guarded : assertions.guarded) {
    for_each_origin(guarded.claim, visit);
    for_each_origin(guarded.unless, visit);
  }
}

}  // namespace policyc::compiler
