#include "runtime/inspector/types/html_references.h"

#include <array>

#include "runtime/inspector/types/scanning.h"
#include "runtime/base/text.h"

namespace policyc::inspector {
namespace {

struct NamedText {
  std::string_view text;
  std::string_view names;
};

// The standard promises that its list of names will never change.
constexpr auto named_ascii = std::to_array<NamedText>({
    {"\t", "Tab"},        {"\n", "NewLine"},
    {"!", "excl"},        {"\"", "quot QUOT"},
    {"#", "num"},         {"$", "dollar"},
    {"%", "percnt"},      {"&", "amp AMP"},
    {"'", "apos"},        {"(", "lpar"},
    {")", "rpar"},        {"*", "ast midast"},
    {"+", "plus"},        {",", "comma"},
    {".", "period"},      {"/", "sol"},
    {":", "colon"},       {";", "semi"},
    {"<", "lt LT"},       {"=", "equals"},
    {">", "gt GT"},       {"?", "quest"},
    {"@", "commat"},      {"[", "lsqb lbrack"},
    {"\\", "bsol"},       {"]", "rsqb rbrack"},
    {"^", "Hat"},         {"_", "lowbar UnderBar"},
    {"fj", "fjlig"},      {"`", "grave DiacriticalGrave"},
    {"{", "lcub lbrace"}, {"|", "verbar vert VerticalLine"},
    {"}", "rcub rbrace"},
});
constexpr std::size_t longest_name = 16;
constexpr char32_t replacement_character = 0xfffd;

// Each of these takes what follows an `&`, or else nothing.
bool take_numbered(std::string_view& text, std::string& plain) {
  std::string_view rest = text;
  if (!skip(rest, "#")) return false;
  const bool is_hex = skip(rest, "x") || skip(rest, "X");
  std::string_view digits = take_while(rest, is_hex ? "0123456789abcdefABCDEF" : decimal_digits);
  if (digits.empty()) return false;
  take_while(digits, "0");
  const char32_t value = take_number(digits, is_hex ? 16 : 10, 7);
  const bool is_character =
      digits.empty() && value != 0 && value <= 0x10ffff && value >> 11 != 0x1b;
  append_utf8(plain, is_character ? value : replacement_character);
  skip(rest, ";");
  text = rest;
  return true;
}

bool take_named(std::string_view& text, std::string& plain) {
  const std::size_t length = text.substr(0, longest_name + 1).find(';');
  if (length == std::string_view::npos) return false;
  const auto* const named = std::ranges::find_if(named_ascii, [&](const NamedText& candidate) {
    return is_among(text.substr(0, length), candidate.names);
  });
  if (named == named_ascii.end()) return false;
  plain += named->text;
  take(text, length + 1);
  return true;
}

}  // namespace

std::string without_references(std::string_view text) {
  std::string plain;
  for (plain += take_until(text, "&"); skip(text, "&"); plain += take_until(text, "&")) {
    if (!take_numbered(text, plain) && !take_named(text, plain)) plain += '&';
  }
  return plain;
}

}  // namespace policyc::inspector
