#include "runtime/supervisor/network/network_ledger.h"

#include <algorithm>

#include "runtime/supervisor/denials.h"
#include "tests/unit/support.h"

namespace policyc::supervisor {
namespace {

NetworkDecision allowed(const std::string& method, const std::string& url) {
  return {.method = method, .host = "a.test", .url = url, .allowed = true, .rule = "p:1"};
}

struct Books {
  TemporaryFolder home;
  evidence::Journal journal =
      must(evidence::Journal::create(Home(home.path()), {.admitted = {.attempt = "one"}}));
  NetworkLedger ledger;
  std::uint64_t number = 0;

  Books() { ledger.open(journal, {}); }

  void forward(const NetworkDecision& decision) {
    must(ledger.take(
        {.signal = broker::BrokerSignal::forwarding, .number = ++number, .decision = decision}));
  }
  void exchange(NetworkDecision decision, std::uint64_t status, const std::string& detail = "") {
    forward(decision);
    decision.status = status;
    decision.detail = detail;
    decision.received = {10};
    must(ledger.take(
        {.signal = broker::BrokerSignal::decided, .number = number, .decision = decision}));
  }
  void refuse(const NetworkDecision& decision, const std::string& allowed_by = "") {
    must(ledger.take(
        {.signal = broker::BrokerSignal::decided, .text = allowed_by, .decision = decision}));
  }
  NetworkAccount close(EndReason reason = EndReason::exited) {
    return ledger.close({.reason = reason, .detail = "the end"});
  }
};

TEST_CASE("requests that differ only in their bytes are listed once") {
  Books books;
  for (const std::uint64_t status : {200U, 404U, 200U}) books.exchange(allowed("GET", "/"), status);
  NetworkDecision hop = allowed("GET", "/");
  hop.kind = DecisionKind::fetch;
  books.exchange(hop, 200);
  const NetworkAccount account = books.close();
  REQUIRE(account.decisions.size() == 3);
  CHECK((account.decisions[0].count == 2 && account.decisions[0].received.bytes == 20));
  CHECK((account.network_requests == 3 && account.denials.empty()));
}

TEST_CASE("only an unanswered request that may change something is an uncertain effect") {
  Books books;
  books.exchange(allowed("POST", "/answered"), 500);
  books.exchange(allowed("PUT", "/dropped"), 0, "it hung up");
  books.forward(allowed("GET", "/read"));
  books.forward(allowed("DELETE", "/waiting"));
  books.refuse({.method = "POST", .url = "/refused"});
  CHECK(must(books.journal.read()).unanswered.size() == 2);

  const NetworkAccount account = books.close(EndReason::time);
  const auto& effects = account.uncertain_effects;
  REQUIRE(effects.size() == 2);
  CHECK((effects[0].url == "/dropped" && effects[0].cause == "it hung up; the end"));
  CHECK((effects[1].url == "/waiting" && effects[1].cause == "the end"));
  CHECK(account.decisions.size() == 5);
}

TEST_CASE("a stream is an uncertain effect if the job sent something, and did not end it") {
  Books books;
  const auto stream = [&](const std::string& url, Size sent, std::string_view detail) {
    NetworkDecision decision = allowed(url.starts_with("tcp") ? "CONNECT" : "WEBSOCKET", url);
    decision.sent = sent;
    books.exchange(decision, url.starts_with("tcp") ? 0 : 101, std::string(detail));
  };
  stream("tcp://whole", {1}, "");
  stream("https://masked", {1}, broker::masked_detail);
  stream("tcp://silent", {0}, "it is beyond `expires`");
  stream("https://cut", {1}, "it is beyond `upload`");
  books.forward(allowed("CONNECT", "tcp://unheard"));
  books.ledger.note_stop();
  stream("tcp://stopped", {1}, "");
  const NetworkAccount account = books.close(EndReason::stopped);
  std::vector<std::string> urls;
  std::ranges::transform(account.uncertain_effects, std::back_inserter(urls),
                         &UncertainEffect::url);
  CHECK(urls == std::vector<std::string>{"https://cut", "tcp://stopped", "tcp://unheard"});
}

TEST_CASE("refusals become denials, one for each line that would allow them") {
  Books books;
  for (const char* url : {"/a", "/b"})
    books.refuse({.method = "GET", .host = "a.test", .url = url, .rule = "default"}, "a line");
  books.refuse({.kind = DecisionKind::name, .host = "b.test", .rule = "default"});
  const auto denials = books.close().denials;
  REQUIRE(denials.size() == 2);
  CHECK((denials[0].call == "GET /a" && denials[0].count == 2 && denials[0].action == "403"));
  CHECK((denials[1].kind == DenialKind::dns && denials[1].what == "b.test"));
}

TEST_CASE("every list is bounded, counts the rest, and refusals crowd nothing out") {
  Books books;
  for (std::size_t index = 0; index < listed_refusal_limit + 3; ++index)
    books.refuse({.host = std::to_string(index)});
  for (std::size_t index = 0; index < listed_effect_limit + 2; ++index)
    books.exchange(allowed("POST", std::string(5000, '/')), 0);
  const NetworkAccount account = books.close();
  CHECK((account.decisions.size() == listed_refusal_limit + 1 && account.unlisted_decisions == 3));
  CHECK(account.decisions.back().url.size() < 1000);
  CHECK(account.denials.size() == listed_denial_limit);
  CHECK(account.unlisted_denials == listed_refusal_limit + 3 - listed_denial_limit);
  CHECK(account.uncertain_effects.back().cause.starts_with("2 more requests"));
}

TEST_CASE("a secret in a request reaches neither the journal nor the receipt") {
  Books books;
  books.ledger.open(books.journal, Redactor(std::vector<SecretValue>{{"token", "tok-4f9c2e71"}}));
  books.forward(allowed("POST", "/tok-4f9c2e71"));
  books.refuse({.detail = "tok-4f9c2e71"}, "tok-4f9c2e71");
  CHECK(must(books.journal.read()).unanswered.at(0).url == "/************");
  const NetworkAccount account = books.close();
  const Receipt receipt{.denials = account.denials,
                        .limit_events = account.limit_events,
                        .decisions = account.decisions,
                        .uncertain_effects = account.uncertain_effects};
  CHECK(!canonical_json(to_json(receipt)).contains("4f9c2e71"));
}

TEST_CASE("the ledger refuses what a broker has no business sending") {
  Books books;
  CHECK(!books.ledger.take({.signal = broker::BrokerSignal::decided}));
  CHECK(!books.ledger.take({.signal = broker::BrokerSignal::limit}));
  CHECK(!books.ledger.take(
      {.signal = broker::BrokerSignal::secret, .decision = allowed("GET", "/")}));
}

}  // namespace
}  // namespace policyc::supervisor
