#include "runtime/format/schema/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "runtime/support/text.h"

namespace policyc {
namespace {

constexpr std::size_t shown_string_limit = 80;
constexpr std::size_t shown_pointer_limit = 240;

// digits × 10^exponent, without the sign. Unless it is 0, `digits` does not end in 0.
struct Decimal {
  std::uint64_t digits = 0;
  int exponent = 0;
};

// The shortest decimal that reads back as `number`.
Decimal shortest_decimal(double number) {
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), std::abs(number), std::chars_format::scientific).ptr;
  const char* mark = std::find(text.cbegin(), end, 'e');
  Decimal decimal;
  std::from_chars(mark + (mark[1] == '+' ? 2 : 1), end, decimal.exponent);
  for (const char* digit = text.data(); digit != mark; ++digit) {
    if (*digit == '.') continue;
    decimal.digits = decimal.digits * 10 + static_cast<std::uint64_t>(*digit - '0');
    if (digit != text.data()) --decimal.exponent;
  }
  return decimal;
}

Decimal to_decimal(const Json& number) {
  if (const double* inexact = number.if_double()) return shortest_decimal(*inexact);
  const auto bits = static_cast<std::uint64_t>(*number.if_integer());
  Decimal decimal{*number.if_integer() < 0 ? 0 - bits : bits};
  for (; decimal.digits != 0 && decimal.digits % 10 == 0; decimal.digits /= 10) ++decimal.exponent;
  return decimal;
}

std::weak_ordering compare_members(const Json::Object::value_type& left,
                                   const Json::Object::value_type& right) {
  if (const auto order = left.first <=> right.first; order != 0) return order;
  return compare_json(left.second, right.second);
}

template <typename Sequence, typename Compare>
std::weak_ordering compare_sequences(const Sequence& left, const Sequence& right, Compare compare) {
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(),
                                                right.end(), compare);
}

}  // namespace

std::weak_ordering compare_json(const Json& left, const Json& right) {
  if (left.is_number() && right.is_number()) return std::weak_order(left.number(), right.number());
  if (const auto order = left.kind_name() <=> right.kind_name(); order != 0) return order;
  if (left.if_bool()) return *left.if_bool() <=> *right.if_bool();
  if (left.if_string()) return *left.if_string() <=> *right.if_string();
  if (left.if_array()) return compare_sequences(*left.if_array(), *right.if_array(), compare_json);
  if (left.is_null()) return std::weak_ordering::equivalent;
  return compare_sequences(*left.if_object(), *right.if_object(), compare_members);
}

bool is_multiple_of(const Json& number, const Json& divisor) {
  const Decimal top = to_decimal(number);
  const Decimal bottom = to_decimal(divisor);
  if (top.digits == 0) return true;
  if (top.exponent < bottom.exponent) return false;
  // 64 bits hold fewer than 64 factors of 2 or 5, so further powers of 10 change nothing.
  const int shifts = std::min(top.exponent - bottom.exponent, 64);
  __uint128_t remainder = top.digits % bottom.digits;
  for (int shift = 0; shift < shifts; ++shift) remainder = remainder * 10 % bottom.digits;
  return remainder == 0;
}

std::uint64_t weight_of_text(std::string_view text) { return 1 + text.size() / 16; }

std::uint64_t weight_of(const Json& value) {
  if (const auto* text = value.if_string()) return weight_of_text(*text);
  std::uint64_t weight = 1;
  if (const auto* items = value.if_array()) {
    for (const Json& item : *items) weight += weight_of(item);
  } else if (const auto* members = value.if_object()) {
    for (const auto& [name, member] : *members) weight += weight_of_text(name) + weight_of(member);
  }
  return weight;
}

std::string describe_json(const Json& value) {
  if (const auto* items = value.if_array()) return "an array of " + count_of(items->size(), "item");
  if (const auto* members = value.if_object()) {
    return "an object with " + count_of(members->size(), "member");
  }
  if (const auto* text = value.if_string()) {
    return '"' + printable(shortened(*text, shown_string_limit)) + '"';
  }
  // Canonical JSON would round a large integer.
  return value.if_integer() ? std::to_string(*value.if_integer()) : canonical_json(value);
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
