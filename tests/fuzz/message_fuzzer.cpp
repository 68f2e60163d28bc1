#include "runtime/broker/dns/resolver.h"
#include "runtime/broker/http/destination.h"
#include "runtime/broker/http/fields.h"
#include "runtime/broker/http/wire.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

struct Message {
  net::Head head;
  std::string body{};
  std::size_t length = 0;
};

// A whole request, from input that arrives `step` bytes at a time.
Result<Message> read_request(std::string_view input, std::size_t step) {
  net::MessageParser parser(net::MessageKind::request);
  Message message;
  for (std::size_t arrived = 0; !parser.is_done();) {
    const std::string_view waiting = input.substr(message.length, arrived - message.length);
    const net::BodyStep read = message.length == 0 ? net::BodyStep{TRY(parser.read_head(waiting))}
                                                   : TRY(parser.read_body(waiting));
    message.body += read.piece;
    message.length += read.consumed;
    if (read.consumed > 0) continue;
    if (arrived == input.size()) return fail("it stops short");
    arrived = std::min(arrived + step, input.size());
  }
  message.head = parser.head();
  return message;
}

}  // namespace

// The input is a request or a DNS question.
void fuzz(std::string_view input) {
  if (const auto question = broker::parse_dns_question(input))
    require(broker::dns_answer(*question, Address{}).size() <= 512, "an answer fits any datagram");

  const auto request = read_request(input, input.size());
  if (!request) return;
  if (const auto slow = read_request(input, 7)) {
    require(slow->length == request->length && slow->body == request->body,
            "a message ends in one place, however it arrives");
  }
  const broker::ConnectionInfo info{.port = 80};
  const auto url = broker::destination_of(request->head, info);
  if (!url || request->length > net::head_size_limit / 2) return;
  net::Fields fields = broker::request_fields_to_forward(request->head.fields);
  if (fields.size() > net::field_count_limit / 2) return;
  fields.push_back(broker::framing_field(request->body.size()));
  const std::string sent = broker::request_head(request->head.method, *url, fields) + request->body;
  const auto again = read_request(sent, sent.size());
  require(
      again && again->length == sent.size() && broker::destination_of(again->head, info) == *url,
      "what is forwarded is one request, for the URL that was judged");
}

}  // namespace policyc
