// The only file that sees Beast.
#include "runtime/http/parser.h"

// One of Beast's assertions is wrong for a last chunk that arrives byte by byte.
#define BOOST_DISABLE_ASSERTS
#include <boost/beast/http/basic_parser.hpp>

#include "runtime/support/text.h"

namespace policyc {

namespace http = boost::beast::http;
using boost::beast::error_code;
using boost::beast::string_view;

struct MessageParser::State {
  virtual ~State() = default;
  virtual std::size_t put(std::string_view input, error_code& error) = 0;
  virtual void put_end(error_code& error) = 0;

  Head head;
  std::string_view piece;
  std::size_t scanned = 0;  // of the head
  bool is_done = false;
};

namespace {

template <bool is_request>
class BeastParser final : public MessageParser::State, http::basic_parser<is_request> {
  using Base = http::basic_parser<is_request>;

 public:
  explicit BeastParser(bool has_no_body) {
    Base::header_limit(head_size_limit);
    Base::body_limit(boost::none);
    Base::skip(has_no_body);
  }

  std::size_t put(std::string_view input, error_code& error) override {
    return Base::put(boost::asio::const_buffer(input.data(), input.size()), error);
  }
  void put_end(error_code& error) override { Base::put_eof(error); }

 private:
  void on_request_impl(http::verb, string_view method, string_view target, int version,
                       error_code&) override {
    head.method = method;
    head.target = target;
    head.is_http_1_0 = version == 10;
  }
  void on_response_impl(int status, string_view phrase, int version, error_code&) override {
    head.status = static_cast<unsigned>(status);
    head.phrase = phrase;
    head.is_http_1_0 = version == 10;
  }
  void on_field_impl(http::field, string_view name, string_view value, error_code& error) override {
    if (Base::is_header_done()) return;
    if (head.fields.size() == field_count_limit) error = http::error::header_limit;
    head.fields.push_back({std::string(name), std::string(value)});
  }
  void on_header_impl(error_code&) override {
    head.keeps_alive = Base::keep_alive();
    head.is_chunked = Base::chunked();
    if (const auto length = Base::content_length()) head.content_length = *length;
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  std::size_t on_body_impl(string_view body, error_code&) override {
    piece = body;
    return body.size();
  }
  void on_chunk_header_impl(std::uint64_t, string_view, error_code&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, string_view body, error_code& error) override {
    return on_body_impl(body, error);
  }
  void on_finish_impl(error_code&) override { State::is_done = true; }
};

// Goes on from `scanned`, the start of a line. Gives 0 if the empty line has not come yet.
Result<std::size_t> find_end_of_head(std::string_view input, std::size_t& scanned) {
  const std::string_view allowed = input.substr(0, head_size_limit);
  for (std::size_t end = 0; (end = allowed.find('\n', scanned)) != std::string_view::npos;) {
    const std::string_view line = allowed.substr(scanned, end - scanned);
    if (scanned == 0 && !line.contains("HTTP/")) return fail("it is not HTTP");
    if (!line.ends_with('\r')) return fail("a line ends without a carriage return");
    if (line.starts_with(' ') || line.starts_with('\t')) return fail("a header is folded");
    scanned = end + 1;
    if (line == "\r") return scanned;
  }
  if (input.size() >= head_size_limit)
    return fail("its headers are longer than {} bytes", head_size_limit);
  return 0;
}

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

MessageParser::MessageParser(MessageKind kind) {
  if (kind == MessageKind::request) {
    state_ = std::make_unique<BeastParser<true>>(false);
  } else {
    state_ = std::make_unique<BeastParser<false>>(kind == MessageKind::response_without_body);
  }
}

MessageParser::MessageParser(MessageParser&& other) noexcept = default;
MessageParser& MessageParser::operator=(MessageParser&& other) noexcept = default;
MessageParser::~MessageParser() = default;

const Head& MessageParser::head() const { return state_->head; }
bool MessageParser::is_done() const { return state_->is_done; }

Result<std::size_t> MessageParser::read_head(std::string_view input) {
  const std::size_t length = TRY(find_end_of_head(input, state_->scanned));
  if (length == 0) return 0;
  error_code error;
  const std::size_t consumed = state_->put(input.substr(0, length), error);
  if (error) return fail("{}", error.message());
  if (consumed != length) return fail("its headers end twice");
  TRY(check_framing(state_->head));
  return length;
}

Result<BodyStep> MessageParser::read_body(std::string_view input) {
  if (input.empty()) return BodyStep{};
  error_code error;
  state_->piece = {};
  const std::size_t consumed = state_->put(input, error);
  if (error && error != http::error::need_more) return fail("{}", error.message());
  if (error && input.size() >= head_size_limit)
    return fail("a chunk's header or the trailers are longer than {} bytes", head_size_limit);
  return BodyStep{consumed, state_->piece};
}

Result<> MessageParser::end_of_input() {
  error_code error;
  state_->put_end(error);
  if (error || !is_done()) return fail("the connection closed before the end of the body");
  return {};
}

}  // namespace policyc
