// Two parsers that disagree on where a message ends let one request hide inside another:
//
//   Content-Length: 4               one believes the first field, and the other the second
//   Transfer-Encoding: chunked
//
// So a request goes through Beast's strict parser, and may state its length only once. Real servers
// are sloppier than Beast allows, so a response is read here, and repaired where it has one
// meaning.
#include "runtime/net/head_parser.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>

#include "runtime/base/text.h"

namespace policyc::net {
namespace {

constexpr std::string_view blanks = " \t";

bool is_folded(std::string_view line) { return line.starts_with(' ') || line.starts_with('\t'); }

std::string_view before_blanks(std::string_view text) {
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

namespace http = boost::beast::http;
using boost::beast::error_code;
using boost::beast::string_view;

class HeadParser final : public http::basic_parser<true> {
 public:
  HeadParser(const Syntax& syntax, Head& head) : count_limit_(syntax.count_limit), head_(head) {
    header_limit(static_cast<std::uint32_t>(syntax.size_limit));
    body_limit(boost::none);
  }

 private:
  void on_request_impl(http::verb, string_view method, string_view target, int version,
                       error_code&) override {
    head_.method = method;
    head_.target = target;
    head_.is_http_1_0 = version == 10;
  }
  void on_field_impl(http::field, string_view name, string_view value, error_code& error) override {
    if (head_.fields.size() == count_limit_) error = http::error::header_limit;
    head_.fields.push_back({std::string(name), std::string(value)});
  }
  void on_header_impl(error_code&) override {
    head_.keeps_alive = keep_alive();
    head_.is_chunked = chunked();
    if (const auto length = content_length()) head_.content_length = *length;
  }

  // It is given neither a response nor a body.
  void on_response_impl(int, string_view, int, error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  std::size_t on_body_impl(string_view, error_code&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, string_view, error_code&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, string_view, error_code&) override { return 0; }
  void on_finish_impl(error_code&) override {}

  std::size_t count_limit_;
  Head& head_;
};

Result<> check_framing(const Head& head) {
  const auto lengths = values_of(head.fields, "content-length");
  const auto codings = values_of(head.fields, "transfer-encoding");
  if (lengths.size() + codings.size() > 1)
    return fail("it has more than one Content-Length or Transfer-Encoding");
  if (!lengths.empty() && (!head.content_length || !parse_unsigned(lengths[0])))
    return fail("its Content-Length is not one number");
  if (!codings.empty() &&
      (!head.is_chunked || head.is_http_1_0 || to_lower_ascii(codings[0]) != "chunked"))
    return fail("its Transfer-Encoding is not HTTP/1.1's `chunked`");
  return {};
}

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
  if (input.size() < syntax.size_limit) return 0;
  return of_kind(ErrorKind::headers_too_long,
                 fail("its headers are longer than {} bytes", syntax.size_limit));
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

Result<> parse_request_head(std::string_view text, const Syntax& syntax, Head& head) {
  error_code error;
  const std::size_t consumed =
      HeadParser(syntax, head).put(boost::asio::const_buffer(text.data(), text.size()), error);
  if (error) return fail("{}", error.message());
  if (consumed != text.size()) return fail("its headers end twice");
  return check_framing(head);
}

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
