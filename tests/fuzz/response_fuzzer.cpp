#include "runtime/broker/http/wire.h"
#include "runtime/broker/masking/response_filter.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

constexpr std::string_view secret = "s3cr3t-value";

struct Relayed {
  std::string received;  // the body
  net::Head head;
  std::string sent;
  bool was_masked = false;
};

// The input arrives `step` bytes at a time, and then its connection closes.
Result<> relay(std::string_view input, std::size_t step, broker::SearchMode search_mode,
               Relayed& relayed) {
  static const Redactor redactor({{"a", std::string(secret)}});
  const auto keep_head = [&](const net::Head& head) -> Result<> {
    relayed.head = head;
    return {};
  };
  const auto keep_body = [&](std::string_view piece) -> Result<> {
    relayed.sent += piece;
    return {};
  };
  const auto meter = [](Size so_far, Size) -> Result<> {
    if (so_far > mebibytes(1)) return fail("it is too long");
    return {};
  };
  broker::ResponseFilter filter(redactor, search_mode, {keep_head, keep_body, meter});
  net::MessageParser parser(net::MessageKind::response);
  input.remove_prefix(TRY(parser.read_head(input)));
  if (parser.head().status == 0) return fail("its head stops short");
  TRY(filter.start(parser.head(), !parser.is_done()));
  for (std::size_t arrived = 0; !parser.is_done();) {
    const net::BodyStep read = TRY(parser.read_body(input.substr(0, arrived)));
    input.remove_prefix(read.consumed);
    arrived -= read.consumed;
    relayed.received += read.piece;
    if (!read.piece.empty()) TRY(filter.feed(read.piece));
    if (read.consumed > 0) continue;
    if (arrived == input.size()) TRY(parser.end_of_input());
    arrived = std::min(arrived + step, input.size());
  }
  TRY(filter.finish());
  relayed.was_masked = filter.has_masked();
  return {};
}

}  // namespace

// The input is a server's response.
void fuzz(std::string_view input) {
  for (const auto& [search_mode, step] : {std::pair{broker::SearchMode::thorough, 7UL},
                                          {broker::SearchMode::best_effort, input.size()}}) {
    Relayed relayed;
    const bool is_whole = relay(input, step, search_mode, relayed).has_value();
    const std::string head =
        broker::response_head(relayed.head.status, relayed.head.phrase, relayed.head.fields);
    require(!head.contains(secret) && !relayed.sent.contains(secret), "no secret is passed on");
    if (!is_whole) continue;
    require(relayed.was_masked || relayed.sent == relayed.received,
            "a body without a secret is passed on as it came");
    if (head.size() >= net::response_head_size_limit) continue;
    net::MessageParser again(net::MessageKind::response);
    require(again.read_head(head) == head.size() && again.head().fields == relayed.head.fields,
            "what is passed on is one head, with the same fields");
  }
}

}  // namespace policyc
