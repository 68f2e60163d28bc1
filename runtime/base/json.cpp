// The value and its text. Canonical text follows RFC 8785, because it is what gets signed.
#include "runtime/base/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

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
  // `take` gets the text so far whenever it fills a piece, and `text_of` then gives only the rest.
  explicit Writer(bool pretty, std::function<void(std::string_view)> take = {})
      : pretty_(pretty), take_(std::move(take)) {}

  std::string text_of(const Json& value) && {
    write(value);
    break_line();
    return std::move(text_);
  }

 private:
  static constexpr std::size_t piece_size = kibibytes(64).bytes;

  void pass_on_full_piece() {
    if (!take_ || text_.size() < piece_size) return;
    take_(text_);
    text_.clear();
  }

  void write(const Json& value) {
    pass_on_full_piece();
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
      pass_on_full_piece();
      const std::string_view piece = string.substr(0, piece_size);
      const std::string_view plain(piece.begin(), std::ranges::find_if_not(piece, is_plain));
      text_ += plain;
      string.remove_prefix(plain.size());
      if (string.empty()) break;
      if (plain.size() == piece_size) continue;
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
  std::function<void(std::string_view)> take_;
  std::size_t depth_ = 0;
  std::string text_;
};

}  // namespace

Json::Json() = default;
Json::Json(bool value) : value_(value) {}
Json::Json(std::int64_t value) : value_(value) {}
Json::Json(double value) : value_(value) {
  if (std::trunc(value) == value && value >= -0x1p63 && value < 0x1p63) {
    value_ = static_cast<std::int64_t>(value);
  }
}
Json::Json(const char* value) : value_(std::string(value)) {}
Json::Json(std::string_view value) : value_(std::string(value)) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Object value) : value_(std::move(value)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

long double Json::number() const {
  if (const auto* integer = if_integer()) return static_cast<long double>(*integer);
  return std::get<double>(value_);
}

std::string_view Json::kind_name() const {
  constexpr std::array<std::string_view, 7> names{"null",   "boolean", "number", "number",
                                                  "string", "array",   "object"};
  return names[value_.index()];
}

const Json* Json::find(std::string_view key) const {
  const Object* members = if_object();
  if (members == nullptr) return nullptr;
  const auto found = members->find(key);
  return found == members->end() ? nullptr : &found->second;
}

bool Json::operator==(const Json& other) const { return value_ == other.value_; }

std::string canonical_json(const Json& value) { return Writer(false).text_of(value); }

void write_canonical_json(const Json& value, const std::function<void(std::string_view)>& take) {
  take(Writer(false, take).text_of(value));
}

std::string pretty_json(const Json& value) { return Writer(true).text_of(value); }

std::string string_literal(std::string_view text) {
  return std::string(trim(pretty_json(Json(text))));
}

}  // namespace policyc
