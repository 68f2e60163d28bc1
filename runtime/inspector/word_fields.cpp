// A field's code is spread over runs between two markers, and may hold other fields:
//
//   <fldChar begin/> <instrText>DD</…> <instrText>EAUTO …</…> <fldChar separate/> … <fldChar end/>
//
// Its first word decides what it does, and only known words pass. That word must be beyond doubt.
// So no other field may supply it, and it must stand beside its marker: a reader that skips a
// deletion or an element that it does not know would otherwise see another word.
#include "runtime/inspector/word_fields.h"

#include <array>
#include <string>
#include <utility>

#include "runtime/base/text.h"
#include "runtime/inspector/types/markup.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/inspector/types/types.h"

namespace policyc::inspector {
namespace {

constexpr std::string_view passive_fields =
    "= addin addressblock advance ask author autonum autonumlgl autonumout autotext autotextlist "
    "barcode bibliography bidioutline citation comments compare createdate date displaybarcode "
    "docproperty docvariable edittime eq filename filesize fillin formcheckbox formdropdown "
    "formtext glossary gotobutton greetingline hyperlink if index info keywords lastsavedby "
    "listnum mergebarcode mergefield mergerec mergeseq next nextif noteref numchars numpages "
    "numwords page pageref printdate private quote ref revnum savedate section sectionpages seq "
    "set shape skipif styleref subject symbol ta tc template time title toa toc useraddress "
    "userinitials username xe";
constexpr std::string_view word_ends = " \t\r\n\\\"";
constexpr std::string_view unclear_name = "a field whose name is computed or unclear";
constexpr std::array tracked_changes{"ins", "del", "moveFrom", "moveTo"};
constexpr std::size_t max_field_depth = 256;

bool is_words_own(XmlName element) {
  return is_among(element.space,
                  "http://schemas.openxmlformats.org/wordprocessingml/2006/main "
                  "http://purl.oclc.org/ooxml/wordprocessingml/main "
                  "http://schemas.microsoft.com/office/word/2003/wordml");
}

// A word, a switch such as \l, or a text in quotes.
std::string_view take_argument(std::string_view& code) {
  take_while(code, markup_spaces);
  if (!skip(code, "\"")) return take_until(code, " \t\r\n\f\"");
  const std::string_view quoted = take_until(code, "\"");
  take(code, 1);
  return quoted;
}

// These switches are followed by a bookmark, a hint and a frame's name.
bool links_plainly(std::string_view arguments) {
  while (!arguments.empty()) {
    const std::string_view argument = take_argument(arguments);
    if (is_among(argument, "\\l \\o \\t")) {
      take_argument(arguments);
    } else if (!is_plain_link(argument)) {
      return false;
    }
  }
  return true;
}

// In RTF, a field's code follows \fldinst:   {\field{\*\fldinst {\rtlch\fcs1 PAGE }}{\fldrslt 1}}
// Some control words hide text or supply it, so only those that format may stand before its name.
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

std::string active_part_of_field(std::string_view code) {
  const std::string lower = to_lower_ascii(trim(code));
  std::string_view rest = lower;
  const std::string_view name = rest.starts_with('=') ? take(rest, 1) : take_until(rest, word_ends);
  if (lower.empty()) return "";
  if (name.empty()) return std::string(unclear_name);
  if (name == "dde" || name == "ddeauto") return "a DDE field";
  if (name == "hyperlink" && !links_plainly(rest)) return "an external link";
  // Templates use this one as a prompt to type over.
  if (name == "macrobutton" && take_argument(rest) == "nomacro") return "";
  if (is_among(name, passive_fields)) return "";
  return "the field " + printable(excerpt(trim(code).substr(0, name.size())));
}

void WordFields::start(XmlName element, const std::vector<XmlAttribute>& attributes) {
  const Element parent = open_.back();
  const std::string_view name = element.local;
  const bool is_own = is_words_own(element);
  const auto* change = std::ranges::find(tracked_changes, name);
  Element entered{.place = parent.place};
  if (is_own && change != tracked_changes.end()) {
    entered.place.changes |= 1U << (change - tracked_changes.begin());
  } else if (is_own && is_among(name, "r fldChar instrText delInstrText t delText fldData")) {
    entered.role = role_of(name);
  } else {
    entered.place.container = ++containers_;
  }
  open_.push_back(entered);

  if (name == "fldChar") {
    enter_marker(attributes);
  } else if (name == "fldSimple") {
    interrupt_code();
    for (const XmlAttribute& attribute : attributes) {
      if (attribute.name.local == "instr") note(active_part_of_field(attribute.value));
    }
  } else if (parent.role == Role::run && entered.role == Role::other && awaits_name()) {
    if (is_own && is_among(name, "tab br cr")) {
      add_code(" ");
    } else if (!is_among(name, "rPr lastRenderedPageBreak")) {
      note(std::string(unclear_name));
    }
  }
}

void WordFields::end() { open_.pop_back(); }

void WordFields::text(std::string_view piece) {
  const Role role = open_.back().role;
  const bool is_blank = trim(piece).empty();
  // Code without a marker is judged all the same.
  if (role == Role::code && unfinished_codes_ == 0 && !is_blank) begin_field();
  if (role == Role::data || fields_.empty() || fields_.back().in_result) return;
  const bool is_content = role == Role::code || role == Role::text;
  if (!is_blank && awaits_name() && (!is_content || !is_beside_marker())) {
    note(std::string(unclear_name));
  }
  if (is_content) add_code(piece);
}

std::string WordFields::finish() {
  for (; !fields_.empty(); fields_.pop_back()) end_code();
  return active_;
}

WordFields::Role WordFields::role_of(std::string_view name) {
  if (name == "r") return Role::run;
  if (name == "t" || name == "delText") return Role::text;
  return name.starts_with("fld") ? Role::data : Role::code;
}

void WordFields::enter_marker(const std::vector<XmlAttribute>& attributes) {
  std::string kind;
  for (const XmlAttribute& attribute : attributes) {
    if (attribute.name.local == "fldCharType") kind += attribute.value;
  }
  if (kind != "separate" && kind != "end") return begin_field();
  if (fields_.empty()) return;
  if (awaits_name() && fields_.back().code.empty() && !is_beside_marker()) {
    note(std::string(unclear_name));
  }
  end_code();
  if (kind == "end") fields_.pop_back();
}

void WordFields::begin_field() {
  interrupt_code();
  if (fields_.size() == max_field_depth) return note("fields that are nested too deeply");
  fields_.push_back({open_.back().place});
  ++unfinished_codes_;
}

// An inner field could give any text, which the stand-in makes an unknown scheme of an address.
void WordFields::interrupt_code() {
  if (fields_.empty() || fields_.back().in_result) return;
  if (fields_.back().code.empty()) note(std::string(unclear_name));
  add_code(awaits_name() ? " x:" : "x:");
}

void WordFields::end_code() {
  Field& field = fields_.back();
  if (std::exchange(field.in_result, true)) return;
  --unfinished_codes_;
  note(active_part_of_field(field.code));
}

void WordFields::add_code(std::string_view piece) {
  Field& field = fields_.back();
  if (field.code.empty()) take_while(piece, markup_spaces);
  field.code += piece;
  field.is_named |= field.code.starts_with('=') || piece.find_first_of(word_ends) != piece.npos;
}

void WordFields::note(std::string active) {
  if (active_.empty()) active_ = std::move(active);
}

bool WordFields::awaits_name() const {
  return !fields_.empty() && !fields_.back().in_result && !fields_.back().is_named;
}

bool WordFields::is_beside_marker() const { return open_.back().place == fields_.back().marker; }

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
