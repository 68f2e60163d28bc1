#include "runtime/net/parser.h"

#include "tests/unit/support.h"

namespace policyc::net {
namespace {

const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

// The body and trailers of a message that arrives byte by byte, and is followed by a close.
Result<std::string> read_message(std::string_view input, MessageKind kind = MessageKind::response) {
  MessageParser parser(kind);
  const std::size_t head_length = TRY(parser.read_head(input));
  if (head_length == 0) return fail("the head stops short");
  input.remove_prefix(head_length);
  std::string body;
  for (std::size_t arrived = 0; !parser.is_done();) {
    const BodyStep step = TRY(parser.read_body(input.substr(0, arrived)));
    body += step.piece;
    input.remove_prefix(step.consumed);
    arrived -= step.consumed;
    if (step.consumed == 0 && arrived++ == input.size()) TRY(parser.end_of_input());
  }
  return body + field_lines(parser.trailers());
}

TEST_CASE("a response with a length or chunks is whole only with its last byte") {
  for (const std::string& message :
       {chunked + "2;a=\"b\"\r\nok\r\n0\r\nA: b\r\n\r\n",
        std::string("HTTP/1.1 200\r\nContent-Length: 8, 8\r\n\r\nokA: b\r\n")}) {
    CHECK(must(read_message(message)) == "okA: b\r\n");
    for (std::size_t length = 0; length < message.size(); ++length)
      CHECK_MESSAGE(!read_message(message.substr(0, length)), length);
  }
}

TEST_CASE("what is repaired in a response is refused in a request") {
  for (const char* rest : {"A : b\r\nContent-Length: 2\r\n\r\nok", "Content-Length: 2\n\nok",
                           "A: b\r\n c\r\nContent-Length: 2\r\n\r\nok",
                           "Content-Length: 2\r\nContent-Length: 2\r\n\r\nok",
                           "Transfer-Encoding: chunked\r\n\r\n2\nok\n0\n\n",
                           "Transfer-Encoding: chunked\r\n\r\n2 \r\nok\r\n0\r\n\r\n"}) {
    CAPTURE(std::string(rest));
    CHECK(must(read_message(std::string("HTTP/1.1 200 OK\r\n") + rest)) == "ok");
    CHECK(!read_message(std::string("POST / HTTP/1.1\r\n") + rest, MessageKind::request));
  }
}

TEST_CASE("a response that could be read in two ways, or is beyond a limit, is refused") {
  const std::string start = "HTTP/1.1 200 OK\r\n";
  std::string many;
  for (std::size_t count = 0; count <= response_field_count_limit; ++count) many += "A: b\r\n";
  for (const auto& [message, cause] : std::vector<std::pair<std::string, std::string>>{
           {"HTTP/1.1 20 OK\r\n\r\n", "status line"},
           {"HTTP/2 200\r\n\r\n", "status line"},
           {start + "Content-Length: 2, 3\r\n\r\nok", "not one number"},
           {start + "Content-Length: -2\r\n\r\nok", "not one number"},
           {start + "Transfer-Encoding: gzip, chunked\r\n\r\n", "Transfer-Encoding"},
           {start + "A: b\rContent-Length: 2\r\n\r\n", "control character"},
           {start + " A: b\r\n\r\n", "start with a space"},
           {start + many + "\r\n", "more than 1024 headers"},
           {start + "A: " + std::string(response_head_size_limit, 'a'), "longer than"},
           {chunked + "10000000000000000\r\n", "malformed"},
           {chunked + "0x2\r\nok\r\n0\r\n\r\n", "malformed"},
           {chunked + "1\r\nok\r\n0\r\n\r\n", "does not end where it says"}}) {
    CHECK_MESSAGE(error_of(read_message(message)).contains(cause), message.substr(0, 80));
  }
}

TEST_CASE("a head that is too long is told from a malformed one by its kind of error") {
  const auto kind_of = [](const std::string& head) {
    const auto length = MessageParser(MessageKind::request).read_head(head);
    REQUIRE(!length);
    return length.error().kind;
  };
  CHECK(kind_of("GET /" + std::string(head_size_limit, 'a')) == ErrorKind::headers_too_long);
  CHECK(kind_of("GET / HTTP/1.1\r\nA : b\r\n\r\n") == ErrorKind::other);
}

}  // namespace
}  // namespace policyc::net
