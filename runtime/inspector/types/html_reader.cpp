// The standard's tokenizer has been stable for years, but the rules that build the tree keep
// changing, and in places the tree steers the tokenizer: what follows `<style>` is text in HTML and
// markup within `<svg>`. A browser also reads the same bytes as XML if their name ends in `.xhtml`.
//
// So this reader never decides which reading applies. It follows the one that shows the most tags,
// and fails unless every other one rejoins it between two tokens.
#include "runtime/inspector/types/html_reader.h"

#include <array>
#include <optional>

#include "runtime/base/text.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/inspector/types/types.h"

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

// Decodes each character reference, such as `&#106;` or `&colon;`, that can stand for syntax in an
// address or in CSS. A name for a character beyond ASCII, such as `&eacute;`, stays as it is.
std::string without_references(std::string_view text) {
  std::string plain;
  for (plain += take_until(text, "&"); skip(text, "&"); plain += take_until(text, "&")) {
    if (!take_numbered(text, plain) && !take_named(text, plain)) plain += '&';
  }
  return plain;
}

constexpr std::size_t max_attributes = 256;
constexpr std::string_view name_ends = " \t\r\n\f/>";
constexpr std::size_t nowhere = std::string_view::npos;

bool is_ascii(char byte) { return (byte & 0x80) == 0; }

// Takes `end` too, or else all the text.
std::string_view take_through(std::string_view& text, std::string_view end) {
  const std::string_view taken = take(text, text.find(end));
  skip(text, end);
  return taken;
}

std::string_view take_attribute_value(std::string_view& text) {
  take_while(text, markup_spaces);
  if (!skip(text, "=")) return {};
  take_while(text, markup_spaces);
  if (text.starts_with('"') || text.starts_with('\'')) return take_through(text, take(text, 1));
  return take_until(text, " \t\r\n\f>");
}

// Takes a tag from its name on.
Result<HtmlTag> take_tag(std::string_view& text) {
  HtmlTag tag{to_lower_ascii(take_until(text, name_ends))};
  while (true) {
    tag.closes_itself = take_while(text, " \t\r\n\f/").ends_with('/');
    if (text.empty() || skip(text, ">")) return tag;
    if (tag.attributes.size() == max_attributes) {
      return fail("a tag has more than {} attributes", max_attributes);
    }
    std::string name = to_lower_ascii(take(text, text.find_first_of(" \t\r\n\f/>=", 1)));
    tag.attributes.push_back({std::move(name), without_references(take_attribute_value(text))});
  }
}

// XML does not end a DOCTYPE between quotes or brackets, and HTML does.
bool ends_early_as_html(std::string_view doctype) {
  for (take_until(doctype, "\"'["); !doctype.empty(); take_until(doctype, "\"'[")) {
    const std::string_view opening = take(doctype, 1);
    if (opening == "[" || !doctype.contains(opening)) return true;
    take_through(doctype, opening);
  }
  return false;
}

class HtmlReader {
 public:
  HtmlReader(std::string_view text, const HtmlEvents& events)
      : text_(text),
        rest_(text),
        events_(events),
        may_be_xml_(text.contains("xmlns") || text.contains("<?xml-stylesheet")),
        last_instruction_end_(text.rfind("?>")) {}

  Result<> read() {
    while (true) {
      const std::string_view characters = take_until(rest_, "<");
      if (open_style_) *open_style_ += without_references(characters);
      const std::size_t start = position();
      end_text_elements(start);
      if (rest_.empty()) return {};
      if (const Result<> token = read_token(); !token) {
        const auto line = std::ranges::count(text_.substr(0, start), '\n') + 1;
        return fail("line {}: {}", line, token.error().message);
      }
    }
  }

 private:
  // An element whose content may be read as text, up to the first spelling of its end tag.
  struct TextElement {
    std::string_view name;
    std::size_t start = nowhere;
    std::size_t end = nowhere;
  };

  [[nodiscard]] std::size_t position() const { return text_.size() - rest_.size(); }

  [[nodiscard]] static Result<> two_ways(std::string_view what, std::string_view remedy) {
    return fail("{} can be parsed in two ways; {}", what, remedy);
  }

  Result<> read_token() {
    TRY(read_markup());
    for (const TextElement& element : text_elements_) {
      if (element.end >= position()) continue;
      return two_ways(fmt::format("the end of {}", excerpt(element.name)),
                      "write each < before it as &lt;");
    }
    return {};
  }

  Result<> read_markup() {
    if (skip(rest_, "<!--")) return read_comment();
    if (skip(rest_, "<![CDATA[")) return read_character_data();
    take(rest_, 1);
    const char next = rest_.empty() ? ' ' : rest_[0];
    if (!is_ascii_letter(next) && !std::string_view("/!?").contains(next)) {
      if (open_style_) *open_style_ += '<';
      const bool starts_xml_name = next == '_' || next == ':' || !is_ascii(next);
      return may_be_xml_ && starts_xml_name ? two_ways("a <", "write it as &lt;") : Result<>();
    }
    // A style sheet is the text between such tokens, and which text that is depends on the tree.
    if (open_style_) return two_ways("markup in a style", "remove it, or write its < as \\3c");
    if (is_ascii_letter(next)) return read_start_tag();
    if (skip(rest_, "?")) return read_instruction();
    if (skip(rest_, "/") && !rest_.empty() && is_ascii_letter(rest_[0])) {
      TRY(take_tag(rest_));
      return {};
    }
    const std::string_view declaration = take_through(rest_, ">");
    if (declaration.starts_with("!DOCTYPE") && ends_early_as_html(declaration)) {
      return two_ways("the DOCTYPE", "write <!DOCTYPE html>");
    }
    return {};
  }

  Result<> read_comment() {
    const bool is_abrupt = rest_.starts_with('>') || rest_.starts_with("->");
    if (!is_abrupt && !take_through(rest_, "-->").contains("--!>")) return {};
    return two_ways("a comment", "write it as <!-- text -->");
  }

  // Outside `svg` this is a comment that ends at its first `>`.
  Result<> read_character_data() {
    const bool is_closed = rest_.contains("]]>");
    const std::string_view content = take_through(rest_, "]]>");
    // In an encoding such as Shift_JIS, a `]` can be the second byte of a character.
    const bool may_stay_open = !is_closed || (!content.empty() && !is_ascii(content.back()));
    if (may_stay_open || content.find('<', content.find('>')) != nowhere) {
      return two_ways("a CDATA section", "write its text with &lt; and &amp; instead");
    }
    if (open_style_) *open_style_ += content;
    return {};
  }

  // HTML ends it at `>`, and XML at `?>`.
  Result<> read_instruction() {
    std::string_view content = take_through(rest_, ">");
    const bool may_go_on = last_instruction_end_ != nowhere && last_instruction_end_ >= position();
    if (!content.ends_with('?') && may_go_on) return two_ways("a <? instruction", "remove it");
    events_.instruction(take_until(content, " \t\r\n\f?"));
    return {};
  }

  Result<> read_start_tag() {
    const HtmlTag tag = TRY(take_tag(rest_));
    events_.start(tag);
    has_svg_ |= tag.name == "svg";
    auto* const element = std::ranges::find(text_elements_, tag.name, &TextElement::name);
    if (element == text_elements_.end()) return {};
    if (element->start == nowhere) *element = {element->name, position(), find_end_tag(tag.name)};
    if (!has_svg_ && !may_be_xml_) {
      rest_ = text_.substr(element->end);  // text is the only reading
    } else if (tag.name == "style" && !tag.closes_itself) {
      open_style_.emplace();
    }
    return {};
  }

  [[nodiscard]] std::size_t find_end_tag(const std::string& name) const {
    for (std::size_t at = text_.find("</", position()); at != nowhere;
         at = text_.find("</", at + 1)) {
      std::string_view spelling = text_.substr(at + 2, name.size() + 1);
      if (to_lower_ascii(take_until(spelling, name_ends)) == name && !spelling.empty()) return at;
    }
    return text_.size();
  }

  void end_text_elements(std::size_t here) {
    for (TextElement& element : text_elements_) {
      if (element.end != here) continue;
      if (element.name == "style") {
        events_.style_sheet(text_.substr(element.start, here - element.start));
        if (open_style_) events_.style_sheet(*open_style_);
        open_style_.reset();
      }
      element = {element.name};
    }
  }

  std::string_view text_;
  std::string_view rest_;
  const HtmlEvents& events_;
  bool may_be_xml_;  // without a namespace or a style sheet, XML has nothing to act on
  std::size_t last_instruction_end_;
  bool has_svg_ = false;
  std::array<TextElement, 2> text_elements_{{{"style"}, {"title"}}};
  std::optional<std::string> open_style_;  // its text so far, when read as markup
};

}  // namespace

Result<> read_html(std::string_view text, const HtmlEvents& events) {
  return HtmlReader(text, events).read();
}

}  // namespace policyc::inspector
