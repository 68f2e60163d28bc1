#include "runtime/rules/packages/registry_json.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc {

JsonView member_of(JsonView object, std::string_view name) {
  return object.is_object() ? object.find(name).value_or(JsonView()) : JsonView();
}

std::string_view text_of(JsonView object, std::string_view name) {
  const JsonView member = member_of(object, name);
  return member.is_string() ? member.text() : std::string_view();
}

std::optional<Timestamp> parse_published_time(std::string_view text) {
  const std::string_view whole_seconds =
      text.substr(0, std::string_view("2026-01-02T03:04:05").size());
  const auto time = parse_timestamp(std::string(whole_seconds) + ".000Z");
  if (!time) return std::nullopt;
  text.remove_prefix(
      std::min(text.find_first_not_of(".0123456789", whole_seconds.size()), text.size()));
  if (text.empty() || text == "Z") return *time;
  if (text.size() != 6 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const auto hours = parse_unsigned(text.substr(1, 2));
  const auto minutes = parse_unsigned(text.substr(4));
  if (!hours || !minutes) return std::nullopt;
  const std::chrono::minutes offset((*hours * 60) + *minutes);
  return text[0] == '+' ? *time - offset : *time + offset;
}

}  // namespace policyc
