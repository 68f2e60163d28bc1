#include "runtime/base/json_document.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include "runtime/base/decimal.h"

namespace policyc {
namespace {

// JSON allows no leading zero, so the longer of two is the larger.
std::weak_ordering compare_integers(std::string_view left, std::string_view right) {
  const auto is_negative = [](std::string_view text) { return text[0] == '-' && text[1] != '0'; };
  const bool negative = is_negative(left);
  if (negative != is_negative(right)) return is_negative(right) <=> negative;
  if (left[0] == '-') left.remove_prefix(1);
  if (right[0] == '-') right.remove_prefix(1);
  if (negative) std::swap(left, right);
  return left.size() != right.size() ? left.size() <=> right.size() : left <=> right;
}

// Rounding keeps the order of numbers, so only those that round alike need their digits compared.
std::weak_ordering compare_numbers(std::string_view left, std::string_view right) {
  const auto rounded = [](std::string_view text) {
    double value = 0;
    std::from_chars(text.begin(), text.end(), value);
    return value;
  };
  if (left == right) return std::weak_ordering::equivalent;
  const std::weak_ordering order = std::weak_order(rounded(left), rounded(right));
  return order != 0 ? order : Decimal(left) <=> Decimal(right);
}

}  // namespace

std::string_view JsonView::kind_name() const {
  constexpr std::array<std::string_view, 8> names{"null",   "boolean", "boolean", "number",
                                                  "number", "string",  "array",   "object"};
  return names[std::to_underlying(kind())];
}

std::optional<std::int64_t> JsonView::integer() const {
  return is_number() ? Decimal(text()).integer() : std::nullopt;
}

std::optional<JsonView> JsonView::find(std::string_view key) const {
  if (!is_object()) return std::nullopt;
  for (std::size_t low = 0, high = part_count(); low < high;) {
    const std::size_t middle = (low + high) / 2;
    const int order = name(middle).text().compare(key);
    if (order == 0) return part(middle);
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

std::size_t JsonView::length() const {
  if (!is_string()) return part_count();
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return static_cast<std::size_t>(std::ranges::count_if(text(), starts_character));
}

std::weak_ordering JsonView::operator<=>(const JsonView& other) const {
  if (kind() == JsonKind::integer && other.kind() == JsonKind::integer) {
    return compare_integers(text(), other.text());
  }
  if (is_number() && other.is_number()) return compare_numbers(text(), other.text());
  if (kind() != other.kind()) return kind() <=> other.kind();
  if (is_string()) return text() <=> other.text();
  const std::size_t shared = std::min(part_count(), other.part_count()) * (is_object() ? 2 : 1);
  for (std::size_t index = 0; index < shared; ++index) {
    if (const auto order = child(index) <=> other.child(index); order != 0) return order;
  }
  return part_count() <=> other.part_count();
}

// Canonical JSON would round a large integer.
JsonDocument::JsonDocument(const Json& value) {
  Result<JsonDocument> document = parse(pretty_json(value), std::numeric_limits<int>::max());
  if (!document) broken_invariant("JSON that was just written cannot be read");
  *this = std::move(*document);
}

std::string to_string(JsonView value) {
  if (value.is_null()) return "null";
  if (value.is_bool()) return value.is_true() ? "true" : "false";
  if (value.is_number()) return std::string(value.text());
  if (value.is_string()) return canonical_json(value.text());
  std::string text = value.is_array() ? "[" : "{";
  for (std::size_t index = 0; index < value.part_count(); ++index) {
    if (index != 0) text += ',';
    if (value.is_object()) text += to_string(value.name(index)) + ':';
    text += to_string(value.part(index));
  }
  return text + (value.is_array() ? ']' : '}');
}

}  // namespace policyc
