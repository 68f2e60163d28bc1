#include "runtime/net/head.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc::net {
namespace {

char folded(char letter) {
  if (letter == '_') return '-';
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

bool is_same_name(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other, {}, folded, folded);
}

}  // namespace

bool matches_field_name(std::string_view pattern, std::string_view name) {
  if (!pattern.ends_with('*')) return is_same_name(pattern, name);
  pattern.remove_suffix(1);
  return is_same_name(pattern, name.substr(0, pattern.size()));
}

std::vector<std::string_view> values_of(const Fields& fields, std::string_view pattern) {
  std::vector<std::string_view> values;
  for (const Field& field : fields) {
    if (matches_field_name(pattern, field.name)) values.emplace_back(field.value);
  }
  return values;
}

std::vector<std::string> items_of(const Fields& fields, std::string_view pattern) {
  std::vector<std::string> items;
  for (const std::string_view value : values_of(fields, pattern)) {
    for (const std::string_view item : split(value, ',')) {
      if (!trim(item).empty()) items.push_back(to_lower_ascii(trim(item)));
    }
  }
  return items;
}

void remove_fields(Fields& fields, std::string_view pattern) {
  std::erase_if(fields,
                [&](const Field& field) { return matches_field_name(pattern, field.name); });
}

void set_field(Fields& fields, Field field) {
  std::erase_if(fields, [&](const Field& other) { return is_same_name(field.name, other.name); });
  fields.push_back(std::move(field));
}

std::string field_lines(const Fields& fields) {
  std::string lines;
  for (const Field& field : fields)
    lines.append(field.name).append(": ").append(field.value).append("\r\n");
  return lines;
}

}  // namespace policyc::net
