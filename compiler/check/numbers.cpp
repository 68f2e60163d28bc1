#include "compiler/check/numbers.h"

#include <algorithm>
#include <array>
#include <limits>

#include "runtime/base/text.h"
#include "runtime/base/units.h"

namespace policyc::compiler {
namespace {

using Kind = Value::Kind;
using Parsed = std::expected<Value, Diagnostic>;

struct Unit {
  std::string_view name;
  Kind kind;
  std::uint64_t factor;
  std::string_view other_spellings{};  // refused with a hint; in lower case, between spaces
};

constexpr std::array<Unit, 15> units{{
    {"B", Kind::size, 1, " b byte bytes "},
    {"KiB", Kind::size, 1ULL << 10, " kib ki "},
    {"MiB", Kind::size, 1ULL << 20, " mib mi "},
    {"GiB", Kind::size, 1ULL << 30, " gib gi "},
    {"TiB", Kind::size, 1ULL << 40, " tib ti "},
    {"kB", Kind::size, 1'000},
    {"KB", Kind::size, 1'000},
    {"MB", Kind::size, 1'000'000},
    {"GB", Kind::size, 1'000'000'000},
    {"TB", Kind::size, 1'000'000'000'000},
    {"ms", Kind::duration, 1, " ms msec millis millisecond milliseconds "},
    {"s", Kind::duration, 1'000, " s sec secs second seconds "},
    {"min", Kind::duration, 60'000, " min mins minute minutes "},
    {"h", Kind::duration, 3'600'000, " h hr hrs hour hours "},
    {"d", Kind::duration, 86'400'000, " d day days "},
}};

constexpr std::size_t decimals_limit = 18;

std::unexpected<Diagnostic> refuse(Code code, Span span, std::string message, std::string hint) {
  return std::unexpected(Diagnostic{code, span, std::move(message), std::move(hint)});
}

std::string with_commas(Integer number) {
  std::string digits = fmt::format("{}", number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

// Digits in `base`, with `_` allowed between them. Stops growing once past 64 bits.
std::optional<Integer> read_digits(std::string_view digits, std::size_t base) {
  if (digits.empty() || digits.front() == '_' || digits.back() == '_') return std::nullopt;
  Integer number = 0;
  for (const char letter : to_lower_ascii(digits)) {
    if (letter == '_') continue;
    const std::size_t digit = std::string_view("0123456789abcdef").find(letter);
    if (digit >= base) return std::nullopt;
    number = std::min<Integer>(number * base + digit, Integer{1} << 64);
  }
  return number;
}

Parsed read_plain_number(std::string_view text, Span span) {
  Value value{.kind = Kind::integer, .span = span};
  const std::string shown = shortened(text, 40);
  std::optional<Integer> number;
  if (text.starts_with("0x") || text.starts_with("0o")) {
    number = read_digits(text.substr(2), text[1] == 'x' ? 16 : 8);
  } else if (text.size() > 1 && text[0] == '0' && text[1] != '.') {
    return refuse(Code::bad_number, span, fmt::format("`{}` could be octal or decimal", shown),
                  fmt::format("write `0o{}` for octal, or drop the leading zero", shown.substr(1)));
  } else if (const std::size_t point = text.find('.'); point != std::string_view::npos) {
    const std::string_view fraction = text.substr(point + 1);
    if (fraction.size() <= decimals_limit && !fraction.contains('_')) {
      number = read_digits(std::string(text.substr(0, point)).append(fraction), 10);
    }
    value.kind = Kind::decimal;
    value.decimals = static_cast<std::uint8_t>(fraction.size());
  } else {
    number = read_digits(text, 10);
  }
  if (!number) {
    return refuse(Code::bad_number, span, fmt::format("`{}` is not a number", shown),
                  "write it as in 64, 10_000, 0.5, 0x5412 or 0o644; the last two take no unit");
  }
  if (*number > std::numeric_limits<std::uint64_t>::max()) {
    return refuse(Code::out_of_range, span, fmt::format("`{}` does not fit in 64 bits", shown),
                  "write a number with fewer digits");
  }
  value.number = *number;
  return value;
}

Parsed refuse_unit(const Value& amount, std::string_view digits, std::string_view unit) {
  const std::string lower = to_lower_ascii(unit);
  const std::size_t power = std::string_view("kmgt").find(lower[0]);
  if (unit == "m") {
    return refuse(Code::unit_ambiguous, amount.span,
                  fmt::format("`{}m` could mean minutes or megabytes", digits),
                  fmt::format("write `{0}min`, `{0}MiB` or `{0}MB`", digits));
  }
  if (power != std::string_view::npos && (lower.size() == 1 || lower.substr(1) == "b")) {
    const auto reading = [&](const Unit& meant) {
      return fmt::format("`{}{}` ({} bytes)", digits, meant.name,
                         with_commas(amount.number * meant.factor / amount.denominator()));
    };
    return refuse(Code::unit_ambiguous, amount.span,
                  fmt::format("`{}{}` could mean two different sizes", digits, unit),
                  fmt::format("write {} or {}", reading(units[1 + power]),
                              reading(units[power == 0 ? 5 : 6 + power])));
  }
  std::string hint =
      "sizes take B, KiB, MiB, GiB, TiB, kB, MB, GB or TB; durations ms, s, min or h";
  for (const Unit& known : units) {
    if (known.other_spellings.contains(fmt::format(" {} ", lower))) {
      hint = fmt::format("did you mean `{}{}`?", digits, known.name);
    }
  }
  return refuse(Code::unit_unknown, amount.span,
                fmt::format("`{}` is not a unit", shortened(unit, 40)), std::move(hint));
}

Parsed apply_unit(const Value& amount, const Unit& unit) {
  const Integer scaled = amount.number * unit.factor;
  const std::string_view smallest = unit.kind == Kind::size ? "bytes" : "milliseconds";
  if (scaled % amount.denominator() != 0) {
    return refuse(Code::bad_number, amount.span,
                  fmt::format("this is not a whole number of {}", smallest),
                  "write it with a smaller unit");
  }
  if (scaled / amount.denominator() > largest_quantity) {
    return refuse(Code::out_of_range, amount.span,
                  fmt::format("this is more than {} {}", with_commas(largest_quantity), smallest),
                  "write a smaller amount");
  }
  return Value{.number = scaled / amount.denominator(), .kind = unit.kind, .span = amount.span};
}

}  // namespace

std::expected<Value, Diagnostic> parse_number(std::string_view text, Span span) {
  const std::size_t end = text.find_first_not_of("0123456789_.");
  if (end == std::string_view::npos || text.starts_with("0x") || text.starts_with("0o")) {
    return read_plain_number(text, span);
  }
  const std::string_view digits = text.substr(0, end);
  const std::string_view unit = trim(text.substr(end));
  Parsed amount = read_plain_number(digits, span);
  if (!amount) return amount;
  const auto* known = std::ranges::find(units, unit, &Unit::name);
  return known == units.end() ? refuse_unit(*amount, digits, unit) : apply_unit(*amount, *known);
}

}  // namespace policyc::compiler
