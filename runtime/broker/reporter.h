// What the broker tells the supervisor.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "runtime/broker/keyring.h"
#include "runtime/broker/link/broker_link.h"
#include "runtime/rules/network/decision.h"

namespace policyc::broker {

// A broker that cannot report must not go on, so these end the process if the link fails.
class Reporter {
 public:
  explicit Reporter(const Keyring& keyring) : keyring_(keyring) {}

  static void send(const BrokerMessage& message);
  // From here on the request is listed even if the job ends. `decision` must stay in place until
  // `decided`.
  void connecting(const NetworkDecision& decision) { connecting_.push_back(&decision); }
  // Gives the request its number. If it may change something, every task waits until it is noted.
  std::uint64_t forwarding(const NetworkDecision& decision);
  // `number` is 0 if nothing was forwarded.
  void decided(std::uint64_t number, const NetworkDecision& decision,
               std::string_view allowed_by = "");
  // A refusal that was no answer in HTTP. `action` is what the job saw: "ECONNREFUSED" or "closed".
  void turned_away(const NetworkDecision& decision, std::string action,
                   std::string_view allowed_by = "");
  // Once for each limit of each block.
  void limit(LimitEvent event);
  void abandon_all();
  // `postpone` gets any other message that arrives during that wait.
  void on_other_message(std::function<void(BrokerMessage)> postpone) {
    postpone_ = std::move(postpone);
  }

  // Masked, printable and short.
  [[nodiscard]] std::string safe(std::string_view text, std::size_t limit) const;

 private:
  [[nodiscard]] NetworkDecision safe(NetworkDecision decision) const;
  void await_noted() const;

  const Keyring& keyring_;
  std::function<void(BrokerMessage)> postpone_;
  std::uint64_t last_number_ = 0;
  std::vector<const NetworkDecision*> connecting_;
  std::map<std::uint64_t, const NetworkDecision*> under_way_;
  std::set<std::pair<std::string, std::string>> reached_;
};

NetworkDecision decision_of(DecisionKind kind, std::string_view method, const Url& url,
                            const RequestVerdict& verdict);

}  // namespace policyc::broker
