// The conversation between the supervisor and the broker.
//
// The broker reads one BrokerTask from standard input, which holds no secret. All else passes over
// the sequenced-packet socket that is open as `broker_link_descriptor`, one JSON message a packet:
//
//   → secret…, proxy?
//   → fetch      ← (forwarding, decided)…, fetched          for each `fetch`, one at a time
//   → listener…, serve      ← serving                       only with a `network` block
//                ← forwarding, decided, limit…
//   → finish     ← decided, for whatever was under way; then the broker exits 0
//
// Any other end of the broker stops the job. The broker exits when the socket closes. It waits when
// the socket is full, so nothing is forwarded that the supervisor cannot hear of.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/format/broker_rules.h"
#include "runtime/format/receipt.h"

namespace policyc::broker {

inline constexpr int broker_link_descriptor = 3;
inline constexpr std::size_t broker_message_limit = 64UL * 1024;
// Of a decision's `host`, `url` and `detail`, which the broker shortens and makes printable.
inline constexpr std::size_t decision_text_limit = 300;

// On the job's loopback. Every granted name resolves to `broker_address`. The broker listens there
// on `proxy_port`, 80, 443 and each granted port, and as the resolver on UDP and TCP `dns_port`.
inline constexpr std::string_view broker_address = "127.0.77.1";
inline constexpr std::string_view resolver_address = "127.0.77.53";
inline constexpr std::uint16_t proxy_port = 3128;
inline constexpr std::uint16_t dns_port = 53;

struct BrokerTask {
  BrokerRules rules;
  std::map<std::string, std::vector<std::string>> hosts{};  // name → addresses, in place of DNS
  std::string trusted_certificates{};                       // PEM: all that upstream may chain to
  Duration time{};                                          // the job's `limits.time`
};

enum class BrokerSignal : std::uint8_t {
  // To the broker.
  secret,    // `name` has the value `text`, and may be used for `number` ms from now
  proxy,     // `text` is the upstream proxy: "http://[USER:PASSWORD@]HOST:PORT"
  fetch,     // write the body of fetch `name` to the pipe `descriptor`, and close that
  listener,  // `descriptor` is a bound socket; `name` is "http", "dns_udp" or "dns_tcp"
  serve,     // the job is about to start, and `expires` counts from now
  finish,    // the job has ended
  // From the broker.
  fetched,     // fetch `name` is over; `text` is empty, or says why it failed
  serving,     // `text` is the certificate of the job's CA, as PEM
  forwarding,  // the first byte of request `number`, `decision`, is about to go upstream
  decided,     // the last word on request `number`, or with 0 on one that was never forwarded;
               // for a refusal, `text` is the line of policy that would allow it, if one would
  limit,       // a quota was reached
};

struct BrokerMessage {
  BrokerSignal signal{};
  std::string name{};
  std::string text{};
  std::uint64_t number = 0;
  std::optional<NetworkDecision> decision{};
  std::optional<LimitEvent> limit{};
  Fd descriptor{};
};

std::string encode_broker_task(const BrokerTask& task);
Result<BrokerTask> parse_broker_task(std::string_view text);

// Both wait, even if the socket is marked as non-blocking.
Result<> send_broker_message(int socket, const BrokerMessage& message);
// Nothing, once the other side has closed. An error never quotes the message.
Result<std::optional<BrokerMessage>> receive_broker_message(int socket);

}  // namespace policyc::broker
