#include "runtime/rules/schema/values.h"

#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t shown_string_limit = 80;
constexpr std::size_t shown_pointer_limit = 240;

}  // namespace

std::uint64_t weight_of_text(std::string_view text) { return 1 + text.size() / 16; }

std::uint64_t weight_of(JsonView value) {
  if (value.is_string() || value.is_number()) return weight_of_text(value.text());
  std::uint64_t weight = 1;
  for (std::size_t index = 0; index < value.part_count(); ++index) {
    if (value.is_object()) weight += weight_of(value.name(index));
    weight += weight_of(value.part(index));
  }
  return weight;
}

std::string describe_json(JsonView value) {
  if (value.is_array()) return "an array of " + count_of(value.part_count(), "item");
  if (value.is_object()) return "an object with " + count_of(value.part_count(), "member");
  if (value.is_string()) return describe_text(value.text());
  return shortened(to_string(value), shown_string_limit);
}

std::string describe_text(std::string_view text) {
  return '"' + printable(shortened(text, shown_string_limit)) + '"';
}

std::string child_pointer(std::string_view pointer, std::string_view name) {
  std::string child = std::string(pointer) + '/';
  for (const char character : name.substr(0, shown_pointer_limit)) {
    if (character == '~' || character == '/') {
      child += character == '~' ? "~0" : "~1";
    } else {
      child += character;
    }
  }
  return shortened(child, shown_pointer_limit);
}

}  // namespace policyc
