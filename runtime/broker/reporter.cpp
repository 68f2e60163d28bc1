#include "runtime/broker/reporter.h"

#include <poll.h>
#include <unistd.h>

#include <utility>

#include "runtime/base/text.h"

namespace policyc::broker {

void Reporter::send(const BrokerMessage& message) {
  if (!send_broker_message(broker_link_descriptor, message)) _exit(1);
}

std::uint64_t Reporter::forwarding(const NetworkDecision& decision) {
  std::erase(connecting_, &decision);
  under_way_[++last_number_] = &decision;
  const NetworkDecision reported = safe(decision);
  send({.signal = BrokerSignal::forwarding, .number = last_number_, .decision = reported});
  if (may_change_something(reported)) await_noted();
  return last_number_;
}

void Reporter::await_noted() const {
  while (true) {
    if (pollfd ready{broker_link_descriptor, POLLIN, 0}; poll(&ready, 1, -1) <= 0) continue;
    auto message = receive_broker_message(broker_link_descriptor);
    if (!message || !*message) _exit(1);
    if ((*message)->signal == BrokerSignal::noted) return;
    postpone_(std::move(**message));
  }
}

void Reporter::decided(std::uint64_t number, const NetworkDecision& decision,
                       std::string_view allowed_by) {
  std::erase(connecting_, &decision);
  under_way_.erase(number);
  send({.signal = BrokerSignal::decided,
        .text = safe(allowed_by, decision_text_limit),
        .number = number,
        .decision = safe(decision)});
}

void Reporter::turned_away(const NetworkDecision& decision, std::string action,
                           std::string_view allowed_by) {
  std::erase(connecting_, &decision);
  send({.signal = BrokerSignal::decided,
        .name = std::move(action),
        .text = safe(allowed_by, decision_text_limit),
        .decision = safe(decision)});
}

void Reporter::limit(LimitEvent event) {
  if (reached_.emplace(event.network, event.limit).second)
    send({.signal = BrokerSignal::limit, .limit = std::move(event)});
}

void Reporter::abandon_all() {
  while (!under_way_.empty()) {
    NetworkDecision decision = *under_way_.begin()->second;
    if (decision.detail.empty() && !is_stream(decision)) decision.detail = unfinished_detail;
    decided(under_way_.begin()->first, decision);
  }
  for (const NetworkDecision* unsent : std::exchange(connecting_, {})) {
    NetworkDecision decision = *unsent;
    decision.detail = "the broker was still connecting when the job ended";
    decided(0, decision);
  }
}

// Masked first, since half a secret is no longer found.
std::string Reporter::safe(std::string_view text, std::size_t limit) const {
  if (text.empty()) return "";
  return shortened(printable(keyring_.redactor().masked(text)), limit);
}

NetworkDecision Reporter::safe(NetworkDecision decision) const {
  for (std::string* text :
       {&decision.method, &decision.host, &decision.url, &decision.detail, &decision.reason})
    *text = safe(*text, decision_text_limit);
  return decision;
}

NetworkDecision decision_of(DecisionKind kind, std::string_view method, const Url& url,
                            const RequestVerdict& verdict) {
  return {.kind = kind,
          .method = std::string(method),
          .host = url.host,
          .url = to_string(url),
          .allowed = verdict.allowed,
          .rule = verdict.rule,
          .reason = verdict.reason};
}

}  // namespace policyc::broker
