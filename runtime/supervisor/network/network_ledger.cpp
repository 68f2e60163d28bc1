#include "runtime/supervisor/network/network_ledger.h"

#include <algorithm>
#include <tuple>

#include "runtime/base/text.h"
#include "runtime/supervisor/denials.h"

namespace policyc::supervisor {
namespace {

// The broker reads a job's bytes, so nothing that it reports may grow without bound here.
constexpr std::size_t under_way_limit = 10'000;
constexpr std::size_t limit_event_limit = 1000;

using broker::may_change_something;

UncertainEffect effect_of(const NetworkDecision& decision) {
  return {decision.method, decision.url, decision.rule, decision.detail};
}

// What the job saw of a refusal. The message's `name` says so where that was no answer in HTTP.
std::string action_of(const NetworkDecision& decision, const broker::BrokerMessage& message) {
  if (decision.kind == DecisionKind::name) return "NXDOMAIN";
  return message.name == "ECONNREFUSED" || message.name == "closed" ? message.name : "403";
}

void tame(std::string& text, const Redactor& redactor) {
  text = shortened(redactor.masked(text), 2 * broker::decision_text_limit);
}

NetworkDecision tamed(NetworkDecision decision, const Redactor& redactor) {
  for (std::string* text :
       {&decision.method, &decision.host, &decision.url, &decision.rule, &decision.reason,
        &decision.detail, &decision.address, &decision.credential}) {
    tame(*text, redactor);
  }
  decision.count = 1;
  return decision;
}

}  // namespace

Result<> NetworkLedger::take(broker::BrokerMessage message) {
  if (message.signal == broker::BrokerSignal::limit && message.limit) {
    LimitEvent& event = *message.limit;
    for (std::string* text : {&event.limit, &event.unit, &event.path, &event.network})
      tame(*text, redactor_);
    if (account_.limit_events.size() < limit_event_limit)
      account_.limit_events.push_back(std::move(event));
    return {};
  }
  if (message.signal == broker::BrokerSignal::package && message.package)
    return add_package(std::move(*message.package));
  if (!message.decision) return fail("the broker sent a message out of turn");
  NetworkDecision decision = tamed(std::move(*message.decision), redactor_);
  if (message.signal == broker::BrokerSignal::decided) {
    tame(message.text, redactor_);
    return decide(std::move(decision), message);
  }
  if (message.signal != broker::BrokerSignal::forwarding || under_way_.size() >= under_way_limit)
    return fail("the broker sent a message out of turn");
  if (decision.kind == DecisionKind::request) ++account_.network_requests;
  const NetworkDecision& kept = under_way_[message.number] = std::move(decision);
  return may_change_something(kept) ? journal_->note_forwarding(message.number, effect_of(kept))
                                    : Result<>();
}

Result<> NetworkLedger::decide(NetworkDecision decision, const broker::BrokerMessage& message) {
  const bool had_effect = under_way_.erase(message.number) > 0 && may_change_something(decision);
  const bool was_answered = is_settled(decision);
  if (had_effect && !was_answered) {
    if (account_.uncertain_effects.size() < listed_effect_limit) {
      account_.uncertain_effects.push_back(effect_of(decision));
    } else {
      ++unlisted_effects_;
    }
  }
  if (!decision.allowed) deny(decision, message);
  list(std::move(decision));
  return had_effect && was_answered ? journal_->note_answered(message.number) : Result<>();
}

Result<> NetworkLedger::add_package(PackageRecord package) {
  constexpr std::size_t listed_advisory_limit = 100;
  if (account_.packages.size() >= listed_package_limit) return fail("it listed too many packages");
  package.layer.reset();
  package.advisories.resize(std::min(package.advisories.size(), listed_advisory_limit));
  package.purl = redactor_.masked(shortened(package.purl, 2048));
  for (std::string& id : package.advisories) tame(id, redactor_);
  return journal_->note_package(account_.packages.emplace_back(std::move(package)));
}

// Is it known what became of something that was forwarded?
bool NetworkLedger::is_settled(const NetworkDecision& decision) const {
  if (is_closing_) return false;  // the broker never had its last word
  if (decision.method != stream_method && decision.method != websocket_method)
    return decision.status != 0;
  const bool was_cut = !decision.detail.empty() && decision.detail != broker::masked_detail;
  return decision.sent.bytes == 0 || (!was_cut && !is_stopped_);
}

void NetworkLedger::list(NetworkDecision decision) {
  std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}", static_cast<int>(decision.kind),
                  decision.method, decision.host, decision.url, decision.allowed, decision.rule,
                  decision.detail, decision.address, decision.status);
  if (const auto found = positions_.find(key); found != positions_.end()) {
    NetworkDecision& same = account_.decisions[found->second];
    ++same.count;
    same.sent.bytes += decision.sent.bytes;
    same.received.bytes += decision.received.bytes;
    return;
  }
  if (account_.decisions.size() >= listed_decision_limit ||
      (!decision.allowed && refusals_ >= listed_refusal_limit)) {
    ++account_.unlisted_decisions;
    return;
  }
  if (!decision.allowed) ++refusals_;
  positions_.emplace(std::move(key), account_.decisions.size());
  account_.decisions.push_back(std::move(decision));
}

void NetworkLedger::deny(const NetworkDecision& decision, const broker::BrokerMessage& message) {
  const bool is_name = decision.kind == DecisionKind::name;
  std::string call = decision.method + " " + decision.url;
  if (decision.url.empty()) call = is_name ? "look up " + decision.host : "a request";
  Denial denial{.kind = is_name ? DenialKind::dns : DenialKind::network,
                .what = decision.host,
                .call = std::move(call),
                .rule = decision.rule,
                .reason = decision.reason.empty() ? decision.detail : decision.reason,
                .action = action_of(decision, message),
                .allowed_by = message.text,
                .count = 1};
  const auto same = std::ranges::find_if(account_.denials, [&](const Denial& other) {
    return std::tie(other.kind, other.what, other.rule, other.reason, other.allowed_by) ==
           std::tie(denial.kind, denial.what, denial.rule, denial.reason, denial.allowed_by);
  });
  if (same != account_.denials.end()) {
    ++same->count;
  } else if (account_.denials.size() < listed_denial_limit) {
    account_.denials.push_back(std::move(denial));
  } else {
    ++account_.unlisted_denials;
  }
}

NetworkAccount NetworkLedger::close(const Termination& end) {
  is_closing_ = true;
  while (!under_way_.empty()) {
    const auto [number, decision] = *under_way_.begin();
    std::ignore = decide(decision, {.number = number});
  }
  for (UncertainEffect& effect : account_.uncertain_effects) {
    if (!effect.cause.empty() && end.reason == EndReason::exited) continue;
    effect.cause =
        effect.cause.empty() ? end.detail : fmt::format("{}; {}", effect.cause, end.detail);
  }
  std::ranges::stable_sort(account_.packages, {}, &PackageRecord::purl);
  if (unlisted_effects_ > 0) {
    account_.uncertain_effects.push_back(
        {"", "", "", count_of(unlisted_effects_, "more request") + ", beyond this list's bound"});
  }
  return std::move(account_);
}

}  // namespace policyc::supervisor
