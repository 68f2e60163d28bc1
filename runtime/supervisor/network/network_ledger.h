// Turns what the broker reports into the receipt's decisions, denials and uncertain effects.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/evidence/running.h"
#include "runtime/broker/link/broker_link.h"
#include "runtime/rules/redaction/redaction.h"

namespace policyc::supervisor {

// Refusals cost a job nothing, so they have a bound of their own and cannot crowd out the rest.
inline constexpr std::size_t listed_decision_limit = 5000;
inline constexpr std::size_t listed_refusal_limit = 1000;
inline constexpr std::size_t listed_effect_limit = 1000;

class NetworkLedger {
 public:
  // What may change something is noted in `running` too, in case the runtime dies.
  explicit NetworkLedger(evidence::RunningFile& running) : running_(running) {}

  // Before the first `take`. The journal can become a receipt when no value is left to mask by.
  void redact(Redactor redactor) { redactor_ = std::move(redactor); }
  // A `forwarding`, `decided` or `limit` message.
  Result<> take(broker::BrokerMessage message);
  // Adds to what the receipt has. Its termination is the cause of whatever got no last word.
  void close(Receipt& receipt);

 private:
  Result<> decide(NetworkDecision decision, const broker::BrokerMessage& message);
  void list(NetworkDecision decision);
  void deny(const NetworkDecision& decision, const broker::BrokerMessage& message);

  evidence::RunningFile& running_;
  Redactor redactor_;
  std::map<std::uint64_t, NetworkDecision> under_way_;
  std::vector<NetworkDecision> decisions_;
  std::map<std::string, std::size_t> positions_;
  std::size_t refusals_ = 0;
  std::uint64_t unlisted_decisions_ = 0;
  std::vector<Denial> denials_;
  std::uint64_t unlisted_denials_ = 0;
  std::vector<UncertainEffect> effects_;
  std::uint64_t unlisted_effects_ = 0;
  std::vector<LimitEvent> limit_events_;
  std::uint64_t forwarded_ = 0;
};

}  // namespace policyc::supervisor
