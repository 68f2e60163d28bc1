#include "runtime/inspector/types/markup.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/inspector/types/xml_reader.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

// Readers accept a PDF whose signature is this far in.
constexpr std::size_t pdf_signature_reach = 1024;

void skip_comments(std::string_view& text) {
  while (take_while(text, markup_spaces), text.starts_with("<!--")) {
    take(text, std::min(text.find("-->", 2), text.size()) + 3);
  }
}

std::optional<OutputType> recognise_markup(std::string_view bytes) {
  std::string_view text = bytes;
  skip(text, byte_order_mark);
  skip_comments(text);
  if (!skip(text, "<")) return std::nullopt;
  const std::string start = to_lower_ascii(take(text, 64));
  std::string_view rest = start;
  std::string_view tag = take_until(rest, " \t\r\n\f/>");
  const bool has_doctype = tag == "!doctype";
  if (has_doctype) {
    take_while(rest, markup_spaces);
    tag = take_until(rest, " \t\r\n\f[>");
  }
  if (is_among(tag, "html head body script iframe meta style")) return OutputType::html;

  std::optional<OutputType> root;
  const bool is_declared = tag.starts_with("?xml");
  bool is_rendered = false;
  XmlEvents events;
  events.start = [&](XmlName name, const std::vector<XmlAttribute>&) {
    const bool is_svg = name.space == svg_namespace;
    is_rendered |= is_svg || name.space == xhtml_namespace;
    if (root) return;
    root = is_svg && name.local == "svg" ? OutputType::svg : OutputType::xml;
    if (is_declared && name.space == xhtml_namespace && name.local == "html")
      root = OutputType::html;
  };
  // A browser runs what comes before an error, so an error changes nothing here.
  [[maybe_unused]] const Result<> whole = read_xml(bytes, events);
  if (is_rendered) return root;
  if (tag == "svg") return OutputType::html;  // without its namespace, only HTML draws it
  if (has_doctype || is_declared) return OutputType::xml;
  return std::nullopt;
}

bool is_git_patch(std::string_view bytes) {
  if (bytes.starts_with("diff --git ")) return true;
  return skip(bytes, "From ") && take_while(bytes, "0123456789abcdef").size() >= 40 &&
         bytes.contains("\ndiff --git ");
}

}  // namespace

std::optional<OutputType> recognise(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return OutputType::png;
  if (bytes.starts_with("\xff\xd8\xff")) return OutputType::jpeg;
  if (bytes.starts_with("%PDF-")) return OutputType::pdf;
  if (is_git_patch(bytes)) return OutputType::patch;
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  const std::optional<OutputType> markup =
      is_utf16 ? recognise_markup(from_saved_text(std::string(bytes))) : recognise_markup(bytes);
  if (markup) return markup;
  // An archive that merely stores a PDF has NUL bytes in the header before it.
  const std::string_view head = bytes.substr(0, pdf_signature_reach);
  if (head.substr(0, head.find('\0')).contains("%PDF-") && bytes.contains("endobj")) {
    return OutputType::pdf;
  }
  return std::nullopt;
}

}  // namespace policyc
