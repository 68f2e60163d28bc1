#include "runtime/net/field_section.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc::net {
namespace {

constexpr std::string_view blanks = " \t";

bool is_folded(std::string_view line) { return line.starts_with(' ') || line.starts_with('\t'); }

std::string_view before_blanks(std::string_view text) {
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace

bool is_token_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || std::string_view("-!#$%&'*+.^_`|~").contains(letter);
}

bool is_field_text(std::string_view text) {
  return std::ranges::all_of(
      text, [](unsigned char byte) { return byte == '\t' || (byte >= ' ' && byte != 0x7f); });
}

std::string_view after_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

Result<std::string_view> without_return(std::string_view line, const Syntax& syntax) {
  if (line.ends_with('\r')) return line.substr(0, line.size() - 1);
  if (!syntax.is_tolerant) return fail("a line ends without a carriage return");
  return line;
}

Result<std::size_t> find_end_of_section(std::string_view input, std::size_t& scanned,
                                        const Syntax& syntax) {
  const std::string_view allowed = input.substr(0, syntax.size_limit);
  for (std::size_t end = 0; (end = allowed.find('\n', scanned)) != std::string_view::npos;) {
    const std::string_view line =
        TRY(without_return(allowed.substr(scanned, end - scanned), syntax));
    if (is_folded(line) && !syntax.is_tolerant) return fail("a header is folded");
    scanned = end + 1;
    if (line.empty()) return scanned;
  }
  if (input.size() >= syntax.size_limit)
    return fail("its headers are longer than {} bytes", syntax.size_limit);
  return 0;
}

Result<Fields> parse_fields(std::string_view lines, const Syntax& syntax) {
  Fields fields;
  for (const std::string_view raw : split(lines, '\n')) {
    const std::string_view line = TRY(without_return(raw, syntax));
    if (line.empty()) break;
    if (!is_field_text(line)) return fail("a header has a control character");
    if (is_folded(line)) {
      if (fields.empty()) return fail("its headers start with a space");
      std::string& value = fields.back().value;
      const std::string_view more = before_blanks(after_blanks(line));
      value.append(value.empty() || more.empty() ? "" : " ").append(more);
      continue;
    }
    const std::size_t colon = line.find(':');
    std::string_view name = line.substr(0, colon);
    if (syntax.is_tolerant) name = before_blanks(name);
    if (colon == std::string_view::npos || name.empty() ||
        !std::ranges::all_of(name, is_token_letter))
      return fail("a header does not start with a name and a colon");
    if (fields.size() == syntax.count_limit)
      return fail("it has more than {} headers", syntax.count_limit);
    fields.push_back(
        {std::string(name), std::string(before_blanks(after_blanks(line.substr(colon + 1))))});
  }
  return fields;
}

}  // namespace policyc::net
