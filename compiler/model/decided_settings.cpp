#include "compiler/model/decided_settings.h"

#include <algorithm>

#include "compiler/model/settings.h"
#include "runtime/base/text.h"
#include "runtime/rules/packages/names.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {

std::string dotted_name(const SettingKey& key) {
  std::string name = key.name;
  std::ranges::replace(name, ' ', '.');
  if (key.block == Block::policy) return name;
  if (key.owner.empty()) return fmt::format("{}.{}", to_string(key.block), name);
  return fmt::format("{}.{}.{}", to_string(key.block),
                     key.block == Block::scratch ? string_literal(key.owner) : key.owner, name);
}

std::string list_literal(const std::vector<std::string>& texts) {
  std::vector<std::string> items;
  items.reserve(texts.size());
  for (const std::string& text : texts) items.push_back(string_literal(text));
  return "[" + join(items, ", ") + "]";
}

std::string value_text(const SettingInfo& setting, const std::optional<SettingValue>& value) {
  using enum SettingType;
  if (!value) return "none";
  const std::vector<std::string>& words = value->words;
  const auto chosen = [&] { return std::string(split(setting.choices, ' ').at(value->number)); };
  switch (setting.type) {
    case boolean:
      return value->number != 0 ? "true" : "false";
    case count:
    case cores:
    case size:
    case duration:
      return quantity_text(setting, value->number);
    case range:
      return to_string(CountRange{value->number, value->most});
    case choice:
      return chosen();
    case choices:
    case ports:
      return "[" + join(words, ", ") + "]";
    case action:
      return words.empty() ? std::string(error_name(static_cast<std::uint32_t>(value->number)))
                           : words.front();
    case secret:
      return words.at(0);
    case image:
      return words.empty() ? chosen() : string_literal(words.front());
    case addresses:
    case query:
      return words.empty() ? chosen() : list_literal(words);
    case patterns:
    case paths:
    case names:
    case files:
    case command:
    case arguments:
      return list_literal(words);
    default:
      return string_literal(words.at(0));
  }
}

SettingValue as_decided(const SettingInfo& setting, SettingValue value) {
  if (setting.type == SettingType::schema || setting.type == SettingType::scan_rules)
    value.words = {to_string(digest_of(value.words.at(0)))};
  return value;
}

bool is_ordered(const SettingInfo& setting) {
  using enum SettingType;
  const SettingType type = setting.type;
  return type == count || type == cores || type == size || type == duration || type == range ||
         setting.name == "boundary" || setting.name == "severity";
}

bool is_no_wider(const SettingInfo& setting, const SettingValue& value, const SettingValue& bound) {
  if (setting.type == SettingType::range)
    return value.number >= bound.number && value.most <= bound.most;
  if (setting.type == SettingType::names) {
    return (setting.name == "deny" ? first_uncovered(bound.words, value.words)
                                   : first_uncovered(value.words, bound.words)) == nullptr;
  }
  const bool is_amount = is_ordered(setting) || setting.type == SettingType::boolean;
  if ((!is_amount && !setting.grant) || setting.name == "port") return value == bound;
  const bool is_strictness = setting.name == "require" || setting.name == "gitignore" ||
                             setting.name == "min_age" ||
                             (setting.grant && setting.grant->wider == Wider::if_smaller);
  return is_strictness ? value.number >= bound.number : value.number <= bound.number;
}

}  // namespace policyc::compiler
