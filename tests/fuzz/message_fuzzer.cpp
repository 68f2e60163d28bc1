#include "runtime/broker/dns.h"
#include "runtime/broker/http/destination.h"
#include "runtime/broker/http/forwarding.h"
#include "runtime/broker/wire.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

struct Message {
  Head head;
  std::string body{};
  std::size_t length = 0;
};

// A whole request, from input that arrives `step` bytes at a time.
Result<Message> read_request(std::string_view input, std::size_t step) {
  MessageParser parser(MessageKind::request);
  Message message;
  for (std::size_t arrived = 0; !parser.is_done();) {
    const std::string_view waiting = input.substr(message.length, arrived - message.length);
    const BodyStep read = message.length == 0 ? BodyStep{TRY(parser.read_head(waiting))}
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
  if (const auto question = parse_dns_question(input))
    require(dns_answer(*question, Address{}).size() <= 512, "an answer fits any datagram");

  const auto request = read_request(input, input.size());
  if (!request) return;
  if (const auto slow = read_request(input, 7)) {
    require(slow->length == request->length && slow->body == request->body,
            "a message ends in one place, however it arrives");
  }
  const Approach approach{.port = 80};
  const auto url = destination_of(request->head, approach);
  if (!url || request->length > head_size_limit / 2) return;
  Fields fields = request_fields_to_forward(request->head.fields);
  if (fields.size() > field_count_limit / 2) return;
  fields.push_back(framing_field(request->body.size()));
  const std::string sent = request_head(request->head.method, *url, fields) + request->body;
  const auto again = read_request(sent, sent.size());
  require(again && again->length == sent.size() && destination_of(again->head, approach) == *url,
          "what is forwarded is one request, for the URL that was judged");
}

}  // namespace policyc
