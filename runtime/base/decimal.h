// The value of a JSON number.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace policyc {

// Whether a number in JSON's syntax is no larger than a double, with an exponent that fits 32 bits.
bool is_readable_number(std::string_view spelling);

// A whole number is exact at any size. A fraction is the double that programs read it as, so
// 0.10000000000000001 is 0.1. But rounding never makes a number whole: then it too is exact.
class Decimal {
 public:
  static constexpr std::size_t divisor_digit_limit = 37;

  explicit Decimal(std::string_view spelling);  // of a readable number

  [[nodiscard]] bool is_whole() const { return digits_.empty() || last_place() >= 0; }
  [[nodiscard]] bool is_positive() const { return sign_ > 0; }
  [[nodiscard]] std::size_t digit_count() const { return digits_.size(); }
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  // As people write them: 0.3 is a multiple of 0.1. The divisor is above 0, and within the limit.
  [[nodiscard]] bool is_multiple_of(const Decimal& divisor) const;

  std::weak_ordering operator<=>(const Decimal& other) const;

 private:
  void read(std::string_view spelling);
  // The power of ten that the last digit counts.
  [[nodiscard]] std::int64_t last_place() const { return point_ - std::ssize(digits_); }

  // The number is sign × 0.digits × 10^point. No zero starts or ends the digits.
  int sign_ = 0;
  std::string digits_;
  std::int64_t point_ = 0;
};

}  // namespace policyc
