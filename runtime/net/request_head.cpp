// The only file that sees Beast.
#include "runtime/net/request_head.h"

#include <boost/beast/http/basic_parser.hpp>

#include "runtime/base/text.h"

namespace policyc::net {
namespace {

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

}  // namespace

Result<> parse_request_head(std::string_view text, const Syntax& syntax, Head& head) {
  error_code error;
  const std::size_t consumed =
      HeadParser(syntax, head).put(boost::asio::const_buffer(text.data(), text.size()), error);
  if (error) return fail("{}", error.message());
  if (consumed != text.size()) return fail("its headers end twice");
  return check_framing(head);
}

}  // namespace policyc::net
