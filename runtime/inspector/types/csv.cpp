// A CSV file does not say what its separator is: the spreadsheet that opens it decides. So it is
// read once for each. `a,"b;=1+1"` has two harmless cells under a comma, but under a semicolon its
// second cell is the formula `=1+1"`.
#include <array>

#include "runtime/base/text.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/inspector/types/types.h"

namespace policyc::inspector {
namespace {

struct Reading {
  std::string_view separators;
  std::string_view name;
};

constexpr std::string_view any_separator = ",;\t|";
constexpr std::array readings{
    Reading{",", "commas"},
    Reading{";", "semicolons"},
    Reading{"\t", "tabs"},
    Reading{"|", "pipes"},
    Reading{",;\t", "commas, semicolons and tabs"},
};
constexpr std::string_view padding = " \t\r\n\f\"";

// Digits, with the points and spaces that group them.
bool skip_digits(std::string_view& text) {
  const std::size_t before = text.size();
  while (const std::optional<CodePoint> next = decode_utf8(text)) {
    const bool is_full_width = next->value >= U'０' && next->value <= U'９';
    if (!is_full_width &&
        !std::u32string_view(U"0123456789.． \u00a0\u202f'’").contains(next->value))
      break;
    take(text, next->length);
  }
  return text.size() < before;
}

// These three take what follows the sign.
bool is_number(std::string_view text) {
  const bool is_utc_offset =
      text.size() == 5 && text[2] == ':' && text.find_first_not_of("0123456789:") == text.npos;
  if (is_utc_offset || is_among(text, "inf Inf Infinity nan NaN")) return true;
  for (const std::string_view currency : {"$", "€", "£"}) skip(text, currency);
  if (!skip_digits(text)) return false;
  if (skip(text, "e") || skip(text, "E")) {
    if (!skip(text, "+")) skip(text, "-");
    if (take_while(text, decimal_digits).empty()) return false;
  }
  return text.empty() || is_among(text, "% €");
}

bool is_phone_number(std::string_view text) {
  return text.find_first_not_of("0123456789 ()-./") == std::string_view::npos;
}

bool is_dashes(std::string_view text) {
  return text.find_first_not_of('-') == std::string_view::npos;
}

// Under the wrong separator a whole row is one cell. `-5,Smith (Jr)` is then a syntax error, but
// `-5,0+SUM(A1)` runs wherever the comma is a decimal sign. `rest` is what follows the `-5`.
bool continues_into_call(std::string_view rest) {
  std::string_view arithmetic;
  do {
    arithmetic = take_while(rest, "0123456789.,;|+-*/^&=<>%() \t\r\n");
  } while (!arithmetic.empty() && is_ascii_digit(arithmetic.back()) &&
           (skip(rest, "e") || skip(rest, "E")));
  const std::size_t last = arithmetic.find_last_not_of("( \t\r\n");
  return last != std::string_view::npos &&
         std::string_view("+-*/^&=<>").contains(arithmetic[last]) &&
         rest.find_first_of("(!") != std::string_view::npos;
}

bool is_formula(std::string_view cell) {
  take_while(cell, padding);
  // Spreadsheets in East Asian locales read the full-width signs too.
  for (const std::string_view sign : {"=", "@", "＝", "＠"}) {
    if (cell.starts_with(sign)) return true;
  }
  const bool plus = skip(cell, "+") || skip(cell, "＋");
  if (!plus && !skip(cell, "-") && !skip(cell, "－")) return false;
  std::string_view value = take_until(cell, any_separator);
  value = value.substr(0, value.find_last_not_of(padding) + 1);
  const bool harmless = is_dashes(value) || is_number(value) || (plus && is_phone_number(value));
  return !harmless || continues_into_call(cell);
}

// A quote that is never closed hides nothing.
std::size_t quoted_length(std::string_view text) {
  if (!text.starts_with('"')) return 0;
  for (std::size_t at = text.find('"', 1); at != std::string_view::npos;
       at = text.find('"', at + 2)) {
    if (!text.substr(at + 1).starts_with('"')) return at + 1;
  }
  return 0;
}

Findings find_formulas(std::string_view text, const Reading& reading) {
  std::array<bool, 256> ends_cell{};
  for (const char byte : std::string(reading.separators) + "\r\n") {
    ends_cell[static_cast<unsigned char>(byte)] = true;
  }
  Findings findings;
  std::size_t row = 1;
  std::size_t column = 1;
  while (!text.empty() && !is_full(findings)) {
    std::size_t length = quoted_length(text);
    while (length < text.size() && !ends_cell[static_cast<unsigned char>(text[length])]) ++length;
    const std::string_view cell = take(text, length);
    if (is_formula(cell)) {
      add_finding(findings, fmt::format("row {}, cell {} (split at {}) is a formula: {}", row,
                                        column, reading.name, excerpt(cell)));
    }
    if (skip(text, "\r\n") || skip(text, "\n") || skip(text, "\r")) {
      ++row;
      column = 1;
    } else {
      take(text, 1);
      ++column;
    }
  }
  return findings;
}

// Excel obeys a first line such as `sep=:`.
std::string_view declared_separator(std::string_view text) {
  skip(text, "\"");
  if (to_lower_ascii(take(text, 4)) != "sep=") return {};
  return text.substr(0, decode_utf8(text).value_or(CodePoint{}).length);
}

}  // namespace

Result<Findings> check_csv(std::string_view bytes, const Permits& permits) {
  Findings findings = TRY(check_text(bytes, permits));
  if (!findings.empty() || permits.formulas) return findings;
  skip(bytes, byte_order_mark);

  std::vector<Reading> ordered(readings.begin(), readings.end());
  // The likeliest reading goes first, so that rows and cells are those that the user sees.
  const std::string_view heading = bytes.substr(0, bytes.find('\n'));
  std::ranges::stable_partition(
      ordered, [&](const Reading& reading) { return heading.contains(reading.separators); });
  if (const std::string_view declared = declared_separator(bytes); !declared.empty()) {
    ordered.push_back({declared, "the declared separator"});
  }
  for (const Reading& reading : ordered) {
    findings = find_formulas(bytes, reading);
    if (!findings.empty()) break;
  }
  return findings;
}

}  // namespace policyc::inspector
