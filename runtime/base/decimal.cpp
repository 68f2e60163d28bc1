#include "runtime/base/decimal.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace policyc {
namespace {

using Double = std::numeric_limits<double>;

// Removes the exponent from `spelling`.
std::optional<std::int32_t> take_exponent(std::string_view& spelling) {
  const auto* mark = std::ranges::find_if(spelling, [](char byte) { return byte > '9'; });
  if (mark == spelling.end()) return 0;
  std::int32_t exponent = 0;
  const auto result = std::from_chars(mark + (mark[1] == '+' ? 2 : 1), spelling.end(), exponent);
  spelling = {spelling.begin(), mark};
  return result.ec == std::errc() ? std::optional(exponent) : std::nullopt;
}

}  // namespace

bool is_readable_number(std::string_view spelling) {
  double value = 0;
  if (std::from_chars(spelling.begin(), spelling.end(), value).ec == std::errc()) {
    return take_exponent(spelling).has_value();
  }
  // It is too large for a double, or too small.
  const Decimal number(spelling);
  return take_exponent(spelling) && number < Decimal("1") && number > Decimal("-1");
}

Decimal::Decimal(std::string_view spelling) {
  read(spelling);
  if (is_whole() || std::ssize(digits_) <= Double::digits10) return;
  double rounded = 0;
  std::from_chars(spelling.begin(), spelling.end(), rounded);
  if (std::trunc(rounded) == rounded) return;
  std::array<char, 32> shortest{};
  read({shortest.data(), std::to_chars(shortest.begin(), shortest.end(), rounded).ptr});
}

void Decimal::read(std::string_view spelling) {
  sign_ = spelling.starts_with('-') ? -1 : 1;
  if (sign_ < 0) spelling.remove_prefix(1);
  point_ = take_exponent(spelling).value_or(0);
  point_ += static_cast<std::int64_t>(std::min(spelling.find('.'), spelling.size()));
  digits_.clear();
  for (const char digit : spelling) {
    if (digit == '0' && digits_.empty()) {
      --point_;
    } else if (digit != '.') {
      digits_ += digit;
    }
  }
  digits_.erase(digits_.find_last_not_of('0') + 1);
  if (digits_.empty()) point_ = sign_ = 0;
}

std::optional<std::int64_t> Decimal::integer() const {
  if (!is_whole() || point_ > std::numeric_limits<std::int64_t>::digits10 + 1) return std::nullopt;
  const std::string text =
      (sign_ < 0 ? "-0" : "0") + digits_ + std::string(static_cast<std::size_t>(last_place()), '0');
  std::int64_t value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ec == std::errc() ? std::optional(value) : std::nullopt;
}

bool Decimal::is_multiple_of(const Decimal& divisor) const {
  if (digits_.empty()) return true;
  if (last_place() < divisor.last_place()) return false;
  __uint128_t modulus = 0;
  for (const char digit : divisor.digits_) modulus = modulus * 10 + (digit & 0xf);
  __uint128_t remainder = 0;
  for (const char digit : digits_) remainder = (remainder * 10 + (digit & 0xf)) % modulus;
  // A digit holds fewer than four factors of 2 or 5, so further powers of 10 change nothing.
  auto shifts = std::min(last_place() - divisor.last_place(), 4 * std::ssize(divisor.digits_));
  for (; shifts > 0; --shifts) remainder = remainder * 10 % modulus;
  return remainder == 0;
}

std::weak_ordering Decimal::operator<=>(const Decimal& other) const {
  if (sign_ != other.sign_) return sign_ <=> other.sign_;
  const auto order = point_ != other.point_ ? point_ <=> other.point_ : digits_ <=> other.digits_;
  return sign_ < 0 ? 0 <=> order : order;
}

}  // namespace policyc
