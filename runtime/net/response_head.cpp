#include "runtime/net/response_head.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc::net {
namespace {

Result<Head> parse_status_line(std::string_view line) {
  constexpr std::string_view version = "HTTP/1.";
  const auto malformed = [] { return fail("its status line is not HTTP/1's"); };
  if (!line.starts_with(version) || !is_field_text(line)) return malformed();
  const auto minor = parse_unsigned(line.substr(version.size(), 1));
  if (!minor) return malformed();
  line.remove_prefix(version.size() + 1);
  const std::string_view rest = after_blanks(line);
  const std::string_view code = rest.substr(0, rest.find_first_of(" \t"));
  const std::uint64_t status = parse_unsigned(code).value_or(0);
  if (rest.size() == line.size() || code.size() != 3 || status < 100) return malformed();
  return Head{.status = static_cast<unsigned>(status),
              .phrase = std::string(after_blanks(rest.substr(code.size()))),
              .is_http_1_0 = *minor == 0};
}

// Unlike `items_of`, it does not take "Content_Length" for the field, and keeps empty items.
std::vector<std::string> framing_items(const Fields& fields, std::string_view name) {
  std::vector<std::string> items;
  for (const Field& field : fields) {
    if (field.name.size() != name.size() || to_lower_ascii(field.name) != name) continue;
    for (const std::string_view item : split(field.value, ','))
      items.push_back(to_lower_ascii(trim(item)));
  }
  return items;
}

Result<> read_framing(Head& head) {
  const auto lengths = framing_items(head.fields, "content-length");
  auto codings = framing_items(head.fields, "transfer-encoding");
  if (!codings.empty()) {
    std::erase(codings, "");
    if (!lengths.empty()) return fail("it has both Content-Length and Transfer-Encoding");
    if (head.is_http_1_0 || codings.size() != 1 || codings[0] != "chunked")
      return fail("its Transfer-Encoding is not HTTP/1.1's `chunked`");
    head.is_chunked = true;
  }
  if (lengths.empty()) return {};
  const auto length = parse_unsigned(lengths[0]);
  const auto agrees = [&](const std::string& other) { return parse_unsigned(other) == length; };
  if (!length || !std::ranges::all_of(lengths, agrees))
    return fail("its Content-Length is not one number");
  head.content_length = length;
  return {};
}

}  // namespace

bool is_bodiless_status(unsigned status) { return status < 200 || status == 204 || status == 304; }

Result<Head> parse_response_head(std::string_view text, const Syntax& syntax, bool may_have_body) {
  const std::size_t end = text.find('\n');
  Head head = TRY(parse_status_line(TRY(without_return(text.substr(0, end), syntax))));
  head.fields = TRY(parse_fields(text.substr(end + 1), syntax));
  const auto options = items_of(head.fields, "connection");
  head.keeps_alive = std::ranges::count(options, "close") == 0 &&
                     (!head.is_http_1_0 || std::ranges::count(options, "keep-alive") != 0);

  const Result<> framed = read_framing(head);
  if (may_have_body && !is_bodiless_status(head.status)) {
    if (!framed) return Failure(framed.error());
    if (!head.is_chunked && !head.content_length) head.keeps_alive = false;
    return head;
  }
  // A server that announces a body here may yet send it, and that would pass for the next response.
  const bool describes_another = head.status >= 200 && head.status != 204;
  const bool announces_body = head.is_chunked || head.content_length.value_or(0) > 0;
  if (!framed || (announces_body && !describes_another)) head.keeps_alive = false;
  if (!describes_another) head.content_length.reset();
  head.is_chunked = false;
  return head;
}

}  // namespace policyc::net
