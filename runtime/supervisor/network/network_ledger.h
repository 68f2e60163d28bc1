// Turns what the broker reports into the receipt's decisions, denials and uncertain effects.
//
// The broker says `forwarding` before a request's first byte goes upstream, and `decided` when it
// is over. A POST that was forwarded and got no answer may or may not have taken effect, so it is
// listed as uncertain. It is also in the journal meanwhile, in case the runtime itself dies.
//
// A TCP stream or a WebSocket has no answer to wait for. It is uncertain if the job sent something
// on it, and a quota or a stop then ended it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/broker/link/broker_link.h"
#include "runtime/evidence/journal.h"
#include "runtime/rules/redaction/redaction.h"

namespace policyc::supervisor {

// Refusals cost a job nothing, so they have a bound of their own and cannot crowd out the rest.
inline constexpr std::size_t listed_decision_limit = 5000;
inline constexpr std::size_t listed_refusal_limit = 1000;
inline constexpr std::size_t listed_effect_limit = 1000;

// Each field goes into the receipt's field of that name.
struct NetworkAccount {
  std::vector<NetworkDecision> decisions{};
  std::uint64_t unlisted_decisions = 0;
  std::vector<UncertainEffect> uncertain_effects{};
  std::vector<Denial> denials{};
  std::uint64_t unlisted_denials = 0;
  std::vector<LimitEvent> limit_events{};
  std::uint64_t network_requests = 0;
  std::vector<PackageRecord> packages{};
  std::map<std::string, Timestamp> advisories{};
};

class NetworkLedger {
 public:
  // Before the first `take`. The journal can become a receipt when no value is left to mask by.
  void open(evidence::Journal& journal, Redactor redactor) {
    journal_ = &journal;
    redactor_ = std::move(redactor);
  }
  // A `forwarding`, `decided`, `limit` or `package` message.
  Result<> take(broker::BrokerMessage message);
  // The job is being stopped, which cuts every stream that is still open.
  void note_stop() { is_stopped_ = true; }
  void note_advisories(Ecosystem ecosystem, Timestamp as_of) {
    account_.advisories.try_emplace(std::string(to_string(ecosystem)), as_of);
  }
  [[nodiscard]] const std::vector<Denial>& denials() const { return account_.denials; }
  // Once. The job's `end` is the cause of whatever got no last word.
  NetworkAccount close(const Termination& end);

 private:
  Result<> decide(NetworkDecision decision, const broker::BrokerMessage& message);
  Result<> add_package(PackageRecord package);
  [[nodiscard]] bool is_settled(const NetworkDecision& decision) const;
  void list(NetworkDecision decision);
  void deny(const NetworkDecision& decision, const broker::BrokerMessage& message);

  evidence::Journal* journal_ = nullptr;
  Redactor redactor_;
  NetworkAccount account_;
  std::map<std::uint64_t, NetworkDecision> under_way_;
  std::map<std::string, std::size_t> positions_;  // in the account's decisions
  bool is_stopped_ = false;
  bool is_closing_ = false;
  std::size_t refusals_ = 0;
  std::uint64_t unlisted_effects_ = 0;
};

}  // namespace policyc::supervisor
