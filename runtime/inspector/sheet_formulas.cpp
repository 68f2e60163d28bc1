// A formula is not parsed, since each spreadsheet has a grammar of its own. It is scanned for the
// few things that act, and quotes hide them only where every program agrees on the quotes' end:
//
//   cmd|'/c calc'!A1        a DDE formula, by its bar
//   WEBSERVICE(A1)          a formula that fetches data, by its function
//   "WEBSERVICE(" & A1      text, which passes
#include "runtime/inspector/sheet_formulas.h"

#include <string>

#include "runtime/base/text.h"
#include "runtime/inspector/types/markup.h"
#include "runtime/inspector/types/scanning.h"

namespace policyc::inspector {
namespace {

// Of Excel, LibreOffice and Google Sheets.
constexpr std::string_view fetching_functions =
    "webservice image rtd stockhistory copilot translate detectlanguage sql.request importcsv "
    "importtext importdata importfeed importhtml importrange importxml";
constexpr std::string_view running_functions =
    "call exec execute register register.id evaluate run py initiate poke send.keys";
constexpr std::string_view name_bytes = "abcdefghijklmnopqrstuvwxyz0123456789_.";

// Office reads `_x007C_` as `|`.
std::string without_escapes(std::string_view formula) {
  std::string plain;
  while (!formula.empty()) {
    std::string_view rest = formula;
    const unsigned code = skip(rest, "_x") ? take_number(rest, 16, 4) : 0;
    if (formula.size() - rest.size() == 6 && skip(rest, "_")) {
      plain += code < 0x80 ? static_cast<char>(code) : '?';
      formula = rest;
    } else {
      plain += take(formula, 1);
    }
  }
  return plain;
}

// `rest` follows the name. A function that is passed to another has the prefix `_xleta.`.
std::string_view active_part_of_name(std::string_view name, std::string_view rest) {
  take_while(rest, markup_spaces);
  if (!skip(name, "_xleta.") && !skip(rest, "(")) return "";
  while (name.starts_with("_xl") && name.contains('.')) take(name, name.find('.') + 1);
  skip(name, "com.microsoft.");
  if (name == "dde") return "a DDE formula";
  if (is_among(name, fetching_functions)) return "a formula that fetches data";
  if (is_among(name, running_functions)) return "a formula that runs code";
  take_while(rest, markup_spaces);
  const bool links = name == "hyperlink" && skip(rest, "\"");
  return links && !is_plain_link(take_until(rest, "\"")) ? "an external link" : "";
}

// `code` follows a `[`. A column's name calls nothing, even if it is `Run (s)`.
void skip_plain_column_name(std::string_view& code) {
  std::string_view rest = code;
  take_until(rest, "[]\"'|");
  if (rest.starts_with(']')) code = rest;
}

// Within brackets a quote is part of a column's name, and programs differ on where that name ends.
// So after such a quote, no quote hides anything.
std::string_view active_part_of(std::string_view code, bool is_open_document) {
  std::size_t open_brackets = 0;
  for (bool quotes_hide = true; !code.empty();) {
    if (const std::string_view name = take_while(code, name_bytes); !name.empty()) {
      if (const std::string_view active = active_part_of_name(name, code); !active.empty()) {
        return active;
      }
      continue;
    }
    const char sign = take(code, 1)[0];
    if (sign == '|' && !is_open_document) return "a DDE formula";
    if (sign == '[' && !is_open_document) {
      ++open_brackets;
      skip_plain_column_name(code);
    }
    if (sign == ']' && open_brackets != 0) --open_brackets;
    if (sign != '"' && sign != '\'') continue;
    if (open_brackets != 0) quotes_hide = false;
    const std::size_t length = code.find(sign);
    if (length == code.npos) continue;
    // No sheet's name holds a slash, so this one is in another file.
    const std::string_view after = code.substr(length + 1);
    if (sign == '\'' && (after.starts_with('!') || after.starts_with('#')) &&
        code.substr(0, length).find_first_of("/\\") != code.npos) {
      return "an external link";
    }
    if (quotes_hide) code = after;
  }
  return "";
}

// Of a SYLK record. A doubled semicolon is part of the field.
std::string_view take_field(std::string_view& record) {
  std::size_t end = record.find(';');
  while (end != std::string_view::npos && record.substr(end).starts_with(";;")) {
    end = record.find(';', end + 2);
  }
  const std::string_view field = take(record, end);
  take(record, 1);
  return field;
}

}  // namespace

std::string_view active_part_of_formula(std::string_view formula, bool is_open_document) {
  const std::string_view active = active_part_of(to_lower_ascii(formula), is_open_document);
  if (!active.empty() || !formula.contains("_x")) return active;
  return active_part_of(to_lower_ascii(without_escapes(formula)), is_open_document);
}

// A line is a record. In a cell's or a name's, the field E holds a formula:   C;X1;Y1;K3;E1+2
Result<> check_sylk(std::string_view bytes, const Permits& permits) {
  if (permits.active_content || !bytes.starts_with("ID;")) return {};
  for (; !bytes.empty(); take(bytes, 1)) {
    std::string_view record = take_until(bytes, "\r\n");
    if (!skip(record, "C;") && !skip(record, "NN;")) continue;
    while (!record.empty()) {
      std::string_view field = take_field(record);
      if (!skip(field, "E")) continue;
      // An escape can spell any character.
      const std::string_view active =
          field.contains('\x1b') ? "a formula with escapes" : active_part_of_formula(field, false);
      if (active.empty()) continue;
      return fail("it is SYLK with {}, which needs `permit = [active_content]`", active);
    }
  }
  return {};
}

}  // namespace policyc::inspector
