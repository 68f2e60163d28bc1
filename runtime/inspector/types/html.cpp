// HTML is judged as the tree that an HTML5 parser makes of it. That parser takes quadratic time on
// deep nesting and on many attributes, so a rough linear pass refuses those first.
#include <gumbo.h>

#include <map>
#include <memory>

#include "runtime/inspector/types/findings.h"
#include "runtime/inspector/types/markup.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

constexpr std::size_t max_html_bytes = std::size_t{16} << 20;
constexpr std::size_t max_depth = 256;
constexpr std::size_t max_attributes = 256;
constexpr std::string_view need_no_end_tag =
    "td tr th p li br hr img col dd dt meta link input option wbr thead tbody tfoot";
constexpr std::string_view self_closing =
    "path use rect circle ellipse line polygon polyline stop image g text";

// Takes the rest of a tag, after its name.
std::size_t take_attributes(std::string_view& text) {
  std::size_t count = 0;
  while (take_while(text, " \t\r\n\f/"), !text.empty() && !text.starts_with('>')) {
    ++count;
    take(text, 1);
    take_until(text, " \t\r\n\f/=>");
    take_while(text, markup_spaces);
    if (!skip(text, "=")) continue;
    take_while(text, markup_spaces);
    if (text.starts_with('"') || text.starts_with('\'')) {
      take(text, std::min(text.find(text[0], 1), text.size()) + 1);
    } else {
      take_until(text, " \t\r\n\f>");
    }
  }
  return count;
}

Result<> check_shape(std::string_view text) {
  if (text.size() > max_html_bytes) return fail("it is over {} MiB", max_html_bytes >> 20);
  std::map<std::string, std::size_t> open;
  std::size_t depth = 0;
  for (take_until(text, "<"); skip(text, "<"); take_until(text, "<")) {
    const bool is_end = skip(text, "/");
    if (text.empty() || !is_ascii_letter(text[0])) continue;
    const std::string name = to_lower_ascii(take_until(text, " \t\r\n\f/>"));
    const std::string_view tag = text;
    if (take_attributes(text) > max_attributes) {
      return fail("a tag has more than {} attributes", max_attributes);
    }
    const bool ends_in_slash = tag.substr(0, tag.size() - text.size()).ends_with('/');
    if (is_among(name, need_no_end_tag) || (ends_in_slash && is_among(name, self_closing)))
      continue;
    if (!is_end) {
      ++open[name];
      if (++depth > max_depth) return fail("it is nested more than {} deep", max_depth);
    } else if (const auto found = open.find(name); found != open.end()) {
      --depth;
      if (--found->second == 0) open.erase(found);
    }
  }
  return {};
}

template <typename Item>
const Item& item_of(const GumboVector& vector, unsigned index) {
  return *static_cast<const Item*>(vector.data[index]);
}

std::string name_of(const GumboElement& element) {
  if (element.tag != GUMBO_TAG_UNKNOWN) return gumbo_normalized_tagname(element.tag);
  std::string_view tag(element.original_tag.data, element.original_tag.length);
  skip(tag, "<");
  return to_lower_ascii(take_until(tag, " \t\r\n\f/>"));
}

Result<> judge_tree(const GumboElement& element, std::size_t depth, Findings& findings) {
  if (depth > max_depth) return fail("it is nested more than {} deep", max_depth);
  const std::string name = name_of(element);
  judge_element(name, findings);
  for (unsigned index = 0; index < element.attributes.length; ++index) {
    const auto& attribute = item_of<GumboAttribute>(element.attributes, index);
    judge_attribute(name, to_lower_ascii(attribute.name), attribute.value, findings);
  }
  std::string css;
  for (unsigned index = 0; index < element.children.length; ++index) {
    const auto& child = item_of<GumboNode>(element.children, index);
    if (child.type == GUMBO_NODE_ELEMENT || child.type == GUMBO_NODE_TEMPLATE) {
      TRY(judge_tree(child.v.element, depth + 1, findings));
    } else if (name == "style" && child.type != GUMBO_NODE_COMMENT) {
      css += child.v.text.text;
    }
  }
  judge_css(css, findings);
  return {};
}

}  // namespace

Result<Findings> check_html(std::string_view bytes, const Permits& permits) {
  Findings findings = TRY(check_text(bytes, permits));
  skip(bytes, byte_order_mark);
  take_while(bytes, markup_spaces);
  if (!bytes.starts_with('<')) return fail("it does not start with a tag");
  // XHTML may be read by either parser, so it must satisfy both.
  if (findings.empty() && bytes.starts_with("<?xml")) findings = TRY(check_xml(bytes, permits));
  if (permits.active_content || !findings.empty()) return findings;

  TRY(check_shape(bytes));
  GumboOptions options = kGumboDefaultOptions;
  options.max_errors = 0;  // each would keep a copy of the open elements
  const auto destroy = [&](GumboOutput* output) { gumbo_destroy_output(&options, output); };
  const std::unique_ptr<GumboOutput, decltype(destroy)> output(
      gumbo_parse_with_options(&options, bytes.data(), bytes.size()), destroy);
  TRY(judge_tree(output->root->v.element, 0, findings));
  return findings;
}

}  // namespace policyc
