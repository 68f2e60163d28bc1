// Small steps for reading a string_view from its front.
#pragma once

#include <algorithm>
#include <string_view>

namespace policyc::inspector {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::string_view markup_spaces = " \t\r\n\f";

inline bool is_ascii_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_ascii_letter(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

// Each `take` removes what it returns.
inline std::string_view take(std::string_view& text, std::size_t count) {
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return taken;
}

inline std::string_view take_while(std::string_view& text, std::string_view bytes) {
  return take(text, text.find_first_not_of(bytes));
}

inline std::string_view take_until(std::string_view& text, std::string_view bytes) {
  return take(text, text.find_first_of(bytes));
}

inline bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <typename Prefixes>
bool skip_any(std::string_view& text, const Prefixes& prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return skip(text, prefix); });
}

// Takes at most `limit` digits of a base up to 16, and gives their value.
inline unsigned take_number(std::string_view& text, unsigned base, int limit) {
  unsigned value = 0;
  for (; limit > 0 && !text.empty(); --limit, text.remove_prefix(1)) {
    const char byte = is_ascii_letter(text[0]) ? static_cast<char>(text[0] | 0x20) : text[0];
    const std::size_t digit = std::string_view("0123456789abcdef").find(byte);
    if (digit >= base) break;
    value = value * base + static_cast<unsigned>(digit);
  }
  return value;
}

// Whether `word` is one of `words`, which have spaces between them.
inline bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take(words, words.find(' ')) == word) return true;
    take(words, 1);
  }
  return false;
}

}  // namespace policyc::inspector
