#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "runtime/base/json.h"
#include "runtime/base/text.h"
#include "runtime/base/units.h"

namespace policyc {
namespace {

CodePoint next_character(std::string_view text) {
  return decode_utf8(text).value_or(CodePoint{0xfffd, 1});
}

void append_utf16(std::u16string& units, char32_t value) {
  if (value >= 0x10000) {
    units += static_cast<char16_t>(0xd800 + ((value - 0x10000) >> 10));
    value = 0xdc00 + (value & 0x3ff);
  }
  units += static_cast<char16_t>(value);
}

std::u16string as_utf16(std::string_view text) {
  std::u16string units;
  while (!text.empty()) {
    const CodePoint point = next_character(text);
    append_utf16(units, point.value);
    text.remove_prefix(point.length);
  }
  return units;
}

// As ECMAScript writes a number: the shortest digits, with an exponent only outside 1e-6…1e21.
std::string number_text(double value) {
  if (!std::isfinite(value)) broken_invariant("JSON cannot hold an infinite number");
  std::array<char, 32> buffer{};
  const auto written =
      std::to_chars(buffer.begin(), buffer.end(), std::fabs(value), std::chars_format::scientific);
  const std::string scientific(buffer.begin(), written.ptr);
  const std::string mantissa = scientific.substr(0, scientific.find('e'));
  const int exponent = std::stoi(scientific.substr(mantissa.size() + 1));
  const std::string sign = value < 0 ? "-" : "";
  if (exponent < -6 || exponent > 20) return fmt::format("{}{}e{:+}", sign, mantissa, exponent);

  std::string digits = mantissa;
  std::erase(digits, '.');
  if (exponent < 0)
    return sign + "0." + std::string(static_cast<std::size_t>(-exponent - 1), '0') + digits;
  const std::size_t whole = static_cast<std::size_t>(exponent) + 1;
  if (digits.size() > whole) return sign + digits.insert(whole, ".");
  return sign + digits + std::string(whole - digits.size(), '0');
}

class Writer {
 public:
  explicit Writer(bool pretty) : pretty_(pretty) {}

  std::string text_of(const Json& value) && {
    write(value);
    break_line();
    return std::move(text_);
  }

 private:
  void write(const Json& value) {
    if (const auto* string = value.if_string()) {
      write_string(*string);
    } else if (const auto* items = value.if_array()) {
      write_each('[', *items, ']', [this](const Json& item) { write(item); });
    } else if (const auto* members = value.if_object()) {
      write_object(*members);
    } else if (const auto* truth = value.if_bool()) {
      text_ += *truth ? "true" : "false";
    } else if (value.is_null()) {
      text_ += "null";
    } else if (value.if_integer() != nullptr &&
               (pretty_ || std::fabs(value.number()) <= largest_quantity)) {
      text_ += std::to_string(*value.if_integer());
    } else {
      text_ += number_text(static_cast<double>(value.number()));
    }
  }

  void write_object(const Json::Object& members) {
    std::vector<const Json::Object::value_type*> ordered;
    bool has_astral_key = false;
    for (const auto& member : members) {
      ordered.push_back(&member);
      has_astral_key |= member.first.find_first_of("\xf0\xf1\xf2\xf3\xf4") != std::string::npos;
    }
    // RFC 8785 sorts by UTF-16 units, which differs from byte order only above U+FFFF.
    if (has_astral_key) {
      std::ranges::sort(ordered, {}, [](const auto* member) { return as_utf16(member->first); });
    }
    write_each('{', ordered, '}', [this](const auto* member) {
      write_string(member->first);
      text_ += pretty_ ? ": " : ":";
      write(member->second);
    });
  }

  void write_each(char opening, const auto& items, char closing, const auto& write_item) {
    text_ += opening;
    ++depth_;
    for (const auto& item : items) {
      if (&item != items.data()) text_ += ',';
      break_line();
      write_item(item);
    }
    --depth_;
    if (!items.empty()) break_line();
    text_ += closing;
  }

  void write_string(std::string_view string) {
    const auto is_plain = [](char letter) {
      const auto byte = static_cast<unsigned char>(letter);
      return byte >= 0x20 && byte < 0x7f && letter != '"' && letter != '\\';
    };
    text_ += '"';
    while (true) {
      const std::string_view plain(string.begin(), std::ranges::find_if_not(string, is_plain));
      text_ += plain;
      string.remove_prefix(plain.size());
      if (string.empty()) break;
      const CodePoint point = next_character(string);
      write_character(point.value);
      string.remove_prefix(point.length);
    }
    text_ += '"';
  }

  void write_character(char32_t value) {
    const std::size_t short_form = std::u32string_view(U"\"\\\b\f\n\r\t").find(value);
    if (short_form != std::u32string_view::npos) {
      text_ += '\\';
      text_ += "\"\\bfnrt"[short_form];
    } else if (value < 0x20 || (pretty_ && (is_control(value) || is_invisible(value)))) {
      std::u16string units;
      append_utf16(units, value);
      for (const char16_t unit : units) text_ += fmt::format("\\u{:04x}", unsigned{unit});
    } else {
      append_utf8(text_, value);
    }
  }

  void break_line() {
    if (pretty_) text_.append("\n").append(2 * depth_, ' ');
  }

  bool pretty_;
  std::size_t depth_ = 0;
  std::string text_;
};

}  // namespace

std::string canonical_json(const Json& value) { return Writer(false).text_of(value); }
std::string pretty_json(const Json& value) { return Writer(true).text_of(value); }

}  // namespace policyc
