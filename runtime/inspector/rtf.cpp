// A field's code follows \fldinst:   {\field{\*\fldinst {\rtlch\fcs1 PAGE }}{\fldrslt 1}}
// Some control words hide text or supply it, so only those that format may stand before its name.
#include "runtime/inspector/rtf.h"

#include <string>

#include "runtime/inspector/types/scanning.h"
#include "runtime/inspector/word_fields.h"
#include "runtime/base/text.h"

namespace policyc::inspector {
namespace {

constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view formatting_words =
    "ab acaps af afs ai alang b caps cb cf cgrid charrsid charscalex chcbpat chcfpat chshdng cs "
    "dbch dn expnd expndtw f fcs fs hich highlight i insrsid kerning lang langfe langfenp langnp "
    "loch ltrch noproof nosupersub outl plain rtlch scaps shad strike sub super ul ulc ulnone up v "
    "webhidden";
// What matters of a code is at its start, unless it is a link.
constexpr std::size_t max_code_bytes = 4096;

// `text` follows a backslash. Empty for a control symbol.
std::string_view take_control_word(std::string_view& text) {
  const std::string_view word = take_while(text, letters);
  if (word.empty()) return word;
  skip(text, "-");
  take_while(text, decimal_digits);
  skip(text, " ");
  return word;
}

bool is_link(std::string_view code) { return to_lower_ascii(code.substr(0, 9)) == "hyperlink"; }

// `text` follows a backslash. How much of the text after \uN is dropped depends on a setting that
// may stand anywhere, so the result cannot be known. Writers use \uN only beyond ASCII.
bool escapes_ascii(std::string_view text) {
  if (!skip(text, "u")) return false;
  const bool is_negative = skip(text, "-");
  std::string_view digits = take_while(text, decimal_digits);
  if (digits.empty()) return false;
  if (digits.size() > 5) return true;
  const unsigned number = take_number(digits, 10, 5);
  return (is_negative ? 0 - number : number) % 0x10000 < 0x80;
}

// Reads up to the end of the group, or to the next field.
std::string take_active_part_of_field(std::string_view& text) {
  constexpr std::string_view unclear = "a field whose name is computed or unclear";
  std::string code;
  bool is_named = false;
  bool in_quotes = false;
  for (int depth = 0; depth >= 0 && !text.empty() && code.size() < max_code_bytes;) {
    if (text.starts_with("\\fldinst"))
      return code.empty() ? std::string(unclear) : active_part_of_field(code + "x:");
    char byte = take(text, 1)[0];
    if (byte == '{' || byte == '}') depth += byte == '{' ? 1 : -1;
    if (byte == '{' || byte == '}' || byte == '\r' || byte == '\n') continue;
    if (byte == '\\') {
      if (is_link(code) && escapes_ascii(text)) return "a link with an escaped ASCII character";
      const std::string_view word = take_control_word(text);
      if (is_among(word, formatting_words) || (is_named && is_among(word, "u uc"))) continue;
      // Word keeps a copy of a link here, in hexadecimal.
      if (!code.empty() && text.starts_with("*\\datafield")) break;
      // This may hide what follows, so a stand-in spoils an address whose scheme is still open.
      if (is_named && (word.empty() ? text.starts_with('*') : in_quotes)) code += "x:";
      if (is_named && !word.empty()) continue;
      if (!word.empty() || text.empty()) return std::string(unclear);
      byte = skip(text, "'") ? static_cast<char>(take_number(text, 16, 2)) : take(text, 1)[0];
    }
    in_quotes ^= byte == '"';
    is_named |= !code.empty() && (byte == ' ' || code[0] == '=');
    if (byte != ' ' || !code.empty()) code += byte;
  }
  if (is_link(code) && code.size() >= max_code_bytes) return "a link that is too long to judge";
  return active_part_of_field(code);
}

}  // namespace

Result<> check_rtf(std::string_view bytes, const Permits& permits) {
  // Word asks for no more of the signature than this.
  if (permits.active_content || !bytes.starts_with("{\\rt")) return {};
  const auto refuse = [](std::string_view feature) {
    return fail("it is RTF with {}, which needs `permit = [active_content]`", feature);
  };
  // The text is searched as a whole, since \bin would lead a reader of control words astray.
  for (const std::string_view word : {"\\objdata", "\\objlink", "\\objautlink", "\\objocx"}) {
    if (bytes.contains(word)) return refuse("an OLE object");
  }
  if (bytes.contains("\\template")) return refuse("an external link");
  for (std::size_t at = 0; (at = bytes.find("\\fldinst")) != std::string_view::npos;) {
    bytes.remove_prefix(at + 1);
    take_control_word(bytes);
    const std::string active = take_active_part_of_field(bytes);
    if (!active.empty()) return refuse(active);
  }
  return {};
}

}  // namespace policyc::inspector
