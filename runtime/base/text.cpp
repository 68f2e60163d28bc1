#include "runtime/base/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace policyc {
namespace {

constexpr char32_t replacement_character = 0xfffd;

std::string escaped(std::string_view text, bool keep_layout) {
  std::string result;
  while (!text.empty()) {
    const auto point = decode_utf8(text);
    const std::size_t length = point ? point->length : 1;
    if (!point) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (point->value == '\n') {
      result += keep_layout ? "\n" : "\\n";
    } else if (point->value == '\t') {
      result += keep_layout ? "\t" : "\\t";
    } else if (keep_layout && text.starts_with("\r\n")) {
      // The line feed that follows ends the line.
    } else if (is_control(point->value) || is_invisible(point->value)) {
      const auto value = static_cast<unsigned>(point->value);
      result += length == 1 ? fmt::format("\\x{:02x}", value) : fmt::format("\\u{{{:x}}}", value);
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

std::string shell_word(const std::string& word) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  if (!word.empty() && word.find_first_not_of(plain) == std::string::npos) return word;
  const bool needs_escapes = printable(word) != word;
  std::string body;
  for (const char letter : word) {
    if (needs_escapes && (letter == '\\' || letter == '\'')) body += '\\';
    body += !needs_escapes && letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return (needs_escapes ? "$'" : "'") + printable(body) + "'";
}

// utf8proc reads no UTF-16.
std::string from_utf16(std::string_view bytes, bool little_endian) {
  const auto unit_at = [&](std::size_t offset) -> char32_t {
    if (offset + 1 >= bytes.size()) return replacement_character;
    const auto first = static_cast<unsigned char>(bytes[offset]);
    const auto second = static_cast<unsigned char>(bytes[offset + 1]);
    return static_cast<char32_t>(little_endian ? second << 8 | first : first << 8 | second);
  };
  std::string text;
  for (std::size_t offset = 0; offset < bytes.size(); offset += 2) {
    char32_t value = unit_at(offset);
    if ((value & 0xfc00) == 0xd800 && (unit_at(offset + 2) & 0xfc00) == 0xdc00) {
      offset += 2;
      value = 0x10000 + ((value & 0x3ff) << 10) + (unit_at(offset) & 0x3ff);
    }
    const bool is_character = utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(value));
    append_utf8(text, is_character ? value : replacement_character);
  }
  return text;
}

}  // namespace

std::optional<CodePoint> decode_utf8(std::string_view text) {
  utf8proc_int32_t value = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &value);
  if (length <= 0) return std::nullopt;
  return CodePoint{static_cast<char32_t>(value), static_cast<std::size_t>(length)};
}

void append_utf8(std::string& text, char32_t value) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(value), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(length));
}

std::optional<std::size_t> find_invalid_utf8(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size();) {
    if (static_cast<unsigned char>(text[offset]) < 0x80) {
      ++offset;
      continue;
    }
    const auto point = decode_utf8(text.substr(offset));
    if (!point) return offset;
    offset += point->length;
  }
  return std::nullopt;
}

bool is_control(char32_t value) { return value < 0x20 || (value >= 0x7f && value <= 0x9f); }

bool is_invisible(char32_t value) {
  // Unicode's default-ignorable characters and line separators, without the two selectors
  // (U+FE0E and U+FE0F) that ordinary emoji carry.
  constexpr std::array<std::pair<char32_t, char32_t>, 17> ranges{{
      {0xad, 0xad},
      {0x34f, 0x34f},
      {0x61c, 0x61c},
      {0x115f, 0x1160},
      {0x17b4, 0x17b5},
      {0x180b, 0x180f},
      {0x200b, 0x200f},
      {0x2028, 0x202e},
      {0x2060, 0x206f},
      {0x3164, 0x3164},
      {0xfe00, 0xfe0d},
      {0xfeff, 0xfeff},
      {0xffa0, 0xffa0},
      {0xfff0, 0xfffb},
      {0x1bca0, 0x1bca3},
      {0x1d173, 0x1d17a},
      {0xe0000, 0xe0fff},
  }};
  return value >= ranges[0].first && std::ranges::any_of(ranges, [value](const auto& range) {
           return range.first <= value && value <= range.second;
         });
}

std::string printable(std::string_view text) { return escaped(text, false); }
std::string printable_lines(std::string_view text) { return escaped(text, true); }

bool ends_with_any(std::string_view text, std::span<const std::string_view> ends) {
  // A file's name may meet some hundred ends, and nearly all of them differ in the last letter.
  return std::ranges::any_of(ends, [&](std::string_view end) {
    return text.ends_with(end.back()) && text.ends_with(end);
  });
}

std::string shell_words(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  quoted.reserve(words.size());
  for (const auto& word : words) quoted.push_back(shell_word(word));
  return join(quoted, " ");
}

std::string shortened(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string(text);
  while (limit > 0 && (static_cast<unsigned char>(text[limit]) & 0xc0) == 0x80) --limit;
  return std::string(text.substr(0, limit)) + "…";
}

std::string from_saved_text(std::string text) {
  if (text.starts_with("\xef\xbb\xbf")) return text.substr(3);
  if (text.starts_with("\xff\xfe")) return from_utf16(std::string_view(text).substr(2), true);
  if (text.starts_with("\xfe\xff")) return from_utf16(std::string_view(text).substr(2), false);
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const auto& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const std::size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string to_lower_ascii(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool is_lower_hex(std::string_view text, std::size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == text.npos;
}

}  // namespace policyc
