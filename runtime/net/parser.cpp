#include "runtime/net/parser.h"

#include "runtime/net/request_head.h"
#include "runtime/net/response_head.h"

namespace policyc::net {
namespace {

constexpr Syntax request_syntax{false, head_size_limit, field_count_limit};
constexpr Syntax response_syntax{true, response_head_size_limit, response_field_count_limit};

}  // namespace

Result<std::size_t> MessageParser::read_head(std::string_view input) {
  const bool is_request = kind_ == MessageKind::request;
  const Syntax& syntax = is_request ? request_syntax : response_syntax;
  if (scanned_ == 0) {
    const std::size_t end = input.substr(0, syntax.size_limit).find('\n');
    if (end != std::string_view::npos && !input.substr(0, end).contains("HTTP/"))
      return fail("it is not HTTP");
  }
  const std::size_t length = TRY(find_end_of_section(input, scanned_, syntax));
  if (length == 0) return 0;

  const bool may_have_body = kind_ != MessageKind::response_without_body;
  if (is_request) {
    TRY(parse_request_head(input.substr(0, length), syntax, head_));
  } else {
    head_ = TRY(parse_response_head(input.substr(0, length), syntax, may_have_body));
  }
  if (!is_request && (!may_have_body || is_bodiless_status(head_.status))) {
    body_ = BodyReader::of_length(0);
  } else if (head_.is_chunked) {
    body_ = BodyReader::of_chunks(syntax);
  } else if (is_request || head_.content_length) {
    body_ = BodyReader::of_length(head_.content_length.value_or(0));
  }
  return length;
}

}  // namespace policyc::net
