// UTF-8, and making other people's text safe to show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

struct CodePoint {
  char32_t value;
  std::size_t length;  // in bytes
};

// The character at the start of `text`, unless that is empty or not valid UTF-8.
std::optional<CodePoint> decode_utf8(std::string_view text);
void append_utf8(std::string& text, char32_t value);
// The offset of the first byte that is not valid UTF-8.
std::optional<std::size_t> find_invalid_utf8(std::string_view text);

// C0, DEL and C1.
bool is_control(char32_t value);
// Bidirectional controls, zero-width characters and their kin.
bool is_invisible(char32_t value);

// One line of valid UTF-8 that cannot control a terminal: the rest becomes \n, \x1b or \u{202e}.
std::string printable(std::string_view text);
// Like `printable`, but line breaks and tabs stay.
std::string printable_lines(std::string_view text);
// None of `ends` is empty.
bool ends_with_any(std::string_view text, std::span<const std::string_view> ends);
// A printable command line that a shell would split into the same words.
std::string shell_words(const std::vector<std::string>& words);
// At most `limit` bytes and an ellipsis, cut between characters.
std::string shortened(std::string_view text, std::size_t limit);

// The UTF-8 text of a file as editors save it: drops a byte-order mark and converts UTF-16.
std::string from_saved_text(std::string text);

std::vector<std::string_view> split(std::string_view text, char separator);  // keeps empty parts
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string to_lower_ascii(std::string_view text);
// "1 file", "2 files".
std::string count_of(std::size_t count, std::string_view noun);
// Decimal digits and nothing else.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);
bool is_lower_hex(std::string_view text, std::size_t length);

}  // namespace policyc
