// The conversation between the supervisor and the broker.
//
// The broker reads one BrokerTask from standard input, which holds no secret. All else passes over
// the sequenced-packet socket that is open as `broker_link_descriptor`, one JSON message a packet:
//
//   → secret…, proxy?
//   → fetch      ← (forwarding, decided)…, fetched          for each `fetch`, one at a time
//   → lockfile…, advisories…                                only with a `packages` block
//   → listener…, serve      ← serving                       only with a `network` block
//                ← forwarding, decided, limit, package…
//   → noted                                                 if a `forwarding` may change something
//   → finish     ← decided, for whatever was under way; then the broker exits 0
//
// Any other end of the broker stops the job. The broker exits when the socket closes. It waits when
// the socket is full, so nothing is forwarded that the supervisor cannot hear of. It also waits for
// `noted`, so nothing takes effect that would be missing from the journal of a killed supervisor.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/broker/link/job_addresses.h"
#include "runtime/format/broker_rules.h"
#include "runtime/format/receipt.h"

namespace policyc::broker {

inline constexpr int broker_link_descriptor = 3;
inline constexpr std::size_t broker_message_limit = 64UL * 1024;
// Of a decision's `host`, `url` and `detail`, which the broker shortens and makes printable.
inline constexpr std::size_t decision_text_limit = 300;

// A decision's `detail`.
inline constexpr std::string_view masked_detail = "a secret in the response was masked";
inline constexpr std::string_view unfinished_detail = "it was under way when the job ended";

// A TCP stream, or a WebSocket that has opened. No answer marks its end, so its `detail` tells: it
// is empty, or `masked_detail`, if the job or the server ended it.
inline bool is_stream(const NetworkDecision& decision) {
  return decision.method == stream_method ||
         (decision.method == websocket_method && decision.status == 101);
}

inline bool may_change_something(const NetworkDecision& decision) {
  return decision.method != "GET" && decision.method != "HEAD" && decision.method != "OPTIONS";
}

struct BrokerTask {
  BrokerRules rules;
  std::map<std::string, std::vector<std::string>> hosts{};  // name → addresses, in place of DNS
  std::string trusted_certificates{};                       // PEM: all that upstream may chain to
  Duration time{};                                          // the job's `limits.time`
};

enum class BrokerSignal : std::uint8_t {
  // To the broker.
  secret,      // `name` has the value `text`, and may be used for `number` ms from now
  proxy,       // `text` is the upstream proxy: "http://[USER:PASSWORD@]HOST:PORT"
  fetch,       // write the body of fetch `name` to the pipe `descriptor`, and close that
  listener,    // `descriptor` is a bound socket; `name` is its role, and for "stream",
               // `text` names its block
  serve,       // the job is about to start, and `expires` counts from now
  finish,      // the job has ended; what it sent on a stream has `number` ms to be passed on
  noted,       // the last `forwarding` is in the journal
  lockfile,    // `descriptor` is a lockfile of the packages block `name`
  advisories,  // `descriptor` is an index of advisories, of `number` bytes
  // From the broker.
  fetched,     // fetch `name` is over; `text` is empty, or says why it failed
  serving,     // `text` is the certificate of the job's CA, as PEM
  forwarding,  // the first byte of request `number`, `decision`, is about to go upstream
  decided,     // the last word on request `number`, or with 0 on one that was never forwarded;
               // for a refusal, `text` is the line of policy that would allow it, if one would
  limit,       // a quota was reached
  package,     // the job is about to get it
};

struct BrokerMessage {
  BrokerSignal signal{};
  std::string name{};
  std::string text{};
  std::uint64_t number = 0;
  std::optional<NetworkDecision> decision{};
  std::optional<LimitEvent> limit{};
  std::optional<PackageRecord> package{};
  Fd descriptor{};
};

std::string encode_broker_task(const BrokerTask& task);
Result<BrokerTask> parse_broker_task(std::string_view text);

// Both wait, even if the socket is marked as non-blocking.
Result<> send_broker_message(int socket, const BrokerMessage& message);
// Nothing, once the other side has closed. An error never quotes the message.
Result<std::optional<BrokerMessage>> receive_broker_message(int socket);

}  // namespace policyc::broker
