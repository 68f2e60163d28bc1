#include "compiler/syntax/text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "compiler/syntax/parse.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

bool looks_like_utf16(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return true;
  return text.size() >= 4 && (text[0] == 0) != (text[1] == 0) && (text[2] == 0) != (text[3] == 0);
}

bool check_encoding(const SourceText& file) {
  if (looks_like_utf16(file.text)) {
    file.report({Code::encoding, file.span(0, 0), "this file is UTF-16, not UTF-8",
                 "save it as UTF-8; in PowerShell, write it with `Set-Content -Encoding utf8`"});
    return false;
  }
  if (const auto offset = find_invalid_utf8(file.text)) {
    file.report({Code::encoding, file.span(*offset, *offset + 1),
                 fmt::format("the byte 0x{:02x} is not valid UTF-8",
                             static_cast<unsigned char>(file.text[*offset])),
                 "save the file as UTF-8; it may be in Latin-1 or Windows-1252 now"});
    return false;
  }
  if (const std::size_t offset = file.text.find('\r'); offset != std::string_view::npos) {
    file.report({Code::encoding, file.span(offset, offset + 1),
                 "a carriage return without a line feed",
                 "save the file with LF or CRLF line ends"});
    return false;
  }
  return true;
}

bool is_curly_quote(char32_t value) {
  return (value >= 0x2018 && value <= 0x201f) || value == 0xab || value == 0xbb;
}

std::optional<char32_t> read_code_unit(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  std::uint32_t value = 0;
  if (std::from_chars(&text[2], &text[5] + 1, value, 16).ptr != &text[5] + 1) return std::nullopt;
  return value;
}

// `text` starts with a backslash, and the lexer has seen to it that something follows.
std::optional<CodePoint> read_escape(std::string_view text) {
  constexpr std::string_view letters = "\"\\/bfnrt";
  constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
  if (const std::size_t index = letters.find(text[1]); index != std::string_view::npos) {
    return CodePoint{static_cast<char32_t>(meanings[index]), 2};
  }
  const auto high = read_code_unit(text);
  if (!high) return std::nullopt;
  if (*high < 0xd800 || *high > 0xdfff) return CodePoint{*high, 6};
  const auto low = read_code_unit(text.substr(6));
  if (*high > 0xdbff || !low || *low < 0xdc00 || *low > 0xdfff) return std::nullopt;
  return CodePoint{0x10000 + ((*high - 0xd800) << 10) + (*low - 0xdc00), 12};
}

}  // namespace

Span SourceText::span(std::size_t begin, std::size_t end) const {
  return {source, static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end)};
}

std::string_view SourceText::at(Span place) const {
  return text.substr(place.begin, place.end - place.begin);
}

void SourceText::report(Diagnostic diagnostic) const {
  if (diagnostics->size() < error_count_limit) diagnostics->push_back(std::move(diagnostic));
}

std::string with_plain_line_ends(std::string_view saved) {
  if (saved.starts_with("\xef\xbb\xbf")) saved.remove_prefix(3);
  std::string text;
  text.reserve(saved.size());
  for (std::size_t end = 0; (end = saved.find("\r\n")) != std::string_view::npos;) {
    text += saved.substr(0, end);
    saved.remove_prefix(end + 1);
  }
  return text += saved;
}

bool is_look_alike_space(char32_t value) {
  return value == 0xa0 || (value >= 0x2000 && value <= 0x200a) || value == 0x202f ||
         value == 0x205f || value == 0x3000;
}

bool is_forbidden_character(char32_t value) {
  if (value == '\n' || value == '\t' || is_look_alike_space(value)) return false;
  return is_control(value) || is_invisible(value);
}

bool check_characters(const SourceText& file) {
  if (!check_encoding(file)) return false;
  for (std::size_t offset = 0; offset < file.text.size();) {
    if (file.text[offset] >= ' ' && file.text[offset] <= '~') {
      ++offset;
      continue;
    }
    const auto [value, length] = decode_utf8(file.text.substr(offset)).value_or(CodePoint{0, 1});
    if (is_forbidden_character(value)) {
      file.report({Code::invisible_character, file.span(offset, offset + length),
                   fmt::format("the invisible character U+{:04X} can make text look like "
                               "something that it is not",
                               static_cast<std::uint32_t>(value)),
                   "delete it"});
      if (file.diagnostics->size() >= error_count_limit) return false;
    }
    offset += length;
  }
  return true;
}

Diagnostic describe_stray(std::string_view text, Span span) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 8> hints{{
      {"$", "there are no variables; declare `const name = value`, and write just its name"},
      {"&&", "write `and`"},
      {"||", "write `or`"},
      {"!", "write `not`"},
      {"/", "put a path in double quotes"},
      {"*", "put a pattern in double quotes; there is no arithmetic"},
      {"+", "write the result; there is no arithmetic, and lists join as `[first, second]`"},
      {"\\", "to continue on the next line, put the expression in parentheses"},
  }};
  const char32_t first = decode_utf8(text).value_or(CodePoint{}).value;
  if (is_curly_quote(first)) {
    return {Code::look_alike_character, span, "a curly quote cannot start or end a string",
            "write a straight double quote, `\"`, at both ends"};
  }
  if (is_look_alike_space(first)) {
    return {Code::look_alike_character, span,
            fmt::format("this is a no-break or typographic space (U+{:04X}), not a plain one",
                        static_cast<std::uint32_t>(first)),
            "replace it with a plain space"};
  }
  std::string_view hint = first > 0x7f ? "outside strings and comments, write ASCII only"
                                       : "remove it, or put the text in double quotes";
  for (const auto& [stray, advice] : hints) {
    if (stray == text) hint = advice;
  }
  return {Code::syntax, span, fmt::format("unexpected `{}`", shortened(text, 40)),
          std::string(hint)};
}

std::optional<std::string> decode_string(const SourceText& file, Span span) {
  std::string value;
  const std::size_t end = span.end - 1;
  for (std::size_t offset = span.begin + 1; offset < end;) {
    if (file.text[offset] != '\\') {
      value += file.text[offset++];
      continue;
    }
    const auto escape = read_escape(file.text.substr(offset, end - offset));
    if (!escape) {
      const auto next = decode_utf8(file.text.substr(offset + 1)).value_or(CodePoint{0, 1});
      const Span place = file.span(offset, offset + 1 + next.length);
      file.report(
          {Code::bad_string, place,
           fmt::format("`{}` does not start a valid escape", file.at(place)),
           R"(write `\\` for a backslash; the others are \" \/ \b \f \n \r \t and \uXXXX)"});
      return std::nullopt;
    }
    append_utf8(value, escape->value);
    offset += escape->length;
  }
  return value;
}

std::string on_one_line(std::string_view text) {
  std::string line;
  bool quoted = false;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const char next = text[offset];
    if (!quoted && next == '#') {
      offset = std::min(text.find('\n', offset), text.size()) - 1;
    } else if (!quoted && (next == ' ' || next == '\t' || next == '\n')) {
      if (!line.ends_with(' ')) line += ' ';
    } else {
      line += next;
      if (next == '"') quoted = !quoted;
      if (next == '\\' && offset + 1 < text.size()) line += text[++offset];
    }
  }
  return line;
}

}  // namespace policyc::compiler
