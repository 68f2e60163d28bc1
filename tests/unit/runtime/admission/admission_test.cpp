#include "runtime/admission/admission.h"

#include <tuple>

#include "runtime/admission/signers.h"
#include "runtime/admission/single_use.h"
#include "runtime/base/random.h"
#include "tests/unit/support.h"

namespace policyc::admission {
namespace {

using Words = std::vector<std::string>;

Timestamp in(Duration delay) { return current_time() + delay; }

TEST_CASE("roles are filled whenever some seating fills them") {
  const Signatures signatures{{{"a", {"x", "y", "z"}}, {"b", {"x", "y"}}, {"c", {"x"}}}};
  CHECK(must(fill_roles(signatures, {{"x", 1}, {"y", 1}, {"z", 1}}, "request")).size() == 3);
  CHECK(error_of(fill_roles(signatures, {{"y", 2}, {"z", 1}}, "request"))
            .contains("role `z` and has 0"));
}

TEST_CASE("an approval is used once, and only in its time") {
  TemporaryFolder folder;
  const Home home = must(Home::open(folder.path()));
  Request request{
      .job_id = random_hex(16), .created = in(seconds(3600)), .expires = in(seconds(3700))};
  CHECK(error_of(use_approval(home, request, {})).contains("future"));
  request.created = current_time();
  must(use_approval(home, request, {}));
  CHECK(error_of(use_approval(home, request, {})).contains("already used"));

  // As if the clock had been an hour ahead when `prune` ran.
  CHECK(must(forget_expired(home, in(seconds(7200)))) == 1);
  must(check_usable(home, request));
  CHECK(error_of(use_approval(home, request, {})).contains("`prune` has forgotten"));

  request = {.job_id = random_hex(16), .expires = current_time()};
  CHECK(error_of(use_approval(home, request, {})).contains("expired"));
}

TEST_CASE("a refusal names the job as far as admission got") {
  TemporaryFolder folder;
  const Home home = must(Home::open(folder.path() + "/home"));
  const Envelope request{std::string(request_payload_type), "{}"};
  Envelope bundle{std::string(bundle_payload_type), "[]"};
  bundle.sign(PrivateKey::generate());
  const Decision decision = admit(home, {},
                                  {folder.write("bundle", encode_envelope(bundle)),
                                   folder.write("request", encode_envelope(request))});
  CHECK(error_of(decision.job).contains("is not trusted here"));
  CHECK(decision.identity.request_digest == digest_of(request.payload));
  CHECK(decision.identity.bundle_digest == digest_of(bundle.payload));
  CHECK((decision.identity.bundle_signers.empty() && !decision.identity.job_id));
}

struct Grant {
  HostSettings settings{.secrets = {{"token", {.hosts = {"a.test", "*.b.test"}}}}};
  BrokerRules rules{.secrets = {{.name = "token"}, {.name = "unused"}}};
  JobIdentity job{.bundle_signers = {{"first", "publisher"}, {"second", "security"}}};

  Result<> check(const std::string& host, std::uint32_t port = 443,
                 Protocol protocol = Protocol::https) {
    rules.networks = {{.host = host, .credential = "token"}, {.host = "no-credential.test"}};
    rules.networks[0].port = port;
    rules.networks[0].protocol = protocol;
    return check_secret_grants(settings, rules, job);
  }
};

TEST_CASE("a secret goes only to hosts that host.json covers in full") {
  Grant grant;
  for (const char* host : {"a.test", "x.b.test", "x.y.b.test", "*.b.test", "*.x.b.test"})
    CHECK_MESSAGE(grant.check(host).has_value(), host);
  for (const char* host : {"b.test", "x.a.test", "*.a.test", "xb.test", "*.test", "a.test.c.test"})
    CHECK_MESSAGE(error_of(grant.check(host)).contains("its `hosts`"), host);

  grant.rules.fetches = {{.url = "https://c.test:8443/a.test", .credential = "token"}};
  CHECK(error_of(grant.check("a.test")).contains("sends it to c.test on port 8443,"));
  grant.settings.secrets.clear();
  CHECK(error_of(grant.check("a.test")).contains("host.json lacks"));
}

TEST_CASE("an entry of `hosts` stands for one port and one protocol") {
  using enum Protocol;
  const std::vector<std::tuple<const char*, std::uint32_t, Protocol>> entries{
      {"[::1]", 443, https},           {"[::1]:8443", 8443, https}, {"https://[::1]:80", 80, https},
      {"http://[::1]:443", 443, http}, {"http://[::1]", 80, http},  {"[::1]:80", 80, http}};
  Grant grant;
  for (const auto& [entry, own_port, own_protocol] : entries) {
    grant.settings.secrets.at("token").hosts = {entry};
    for (const auto& [other, port, protocol] : entries) {
      const bool is_same = port == own_port && protocol == own_protocol;
      CAPTURE(std::string(entry) + " for " + other);
      CHECK(grant.check("[::1]", port, protocol).has_value() == is_same);
    }
  }
}

TEST_CASE(
    "a secret goes only to its publishers' bundles, and to self-approved jobs if it says so") {
  Grant grant;
  SecretSettings& secret = grant.settings.secrets.at("token");
  secret.publishers = Words{"third"};
  grant.job.approvers = {{"third", "approver"}};
  CHECK(error_of(grant.check("a.test")).contains("`publishers`"));
  secret.publishers = Words{"third", "second"};
  must(grant.check("a.test"));

  grant.job.self_approved = true;
  CHECK(error_of(grant.check("a.test")).contains("self-approved"));
  secret.self_approved = true;
  must(grant.check("a.test"));
}

}  // namespace
}  // namespace policyc::admission
