#include "tests/unit/compiler/check/loading.h"

namespace policyc::compiler {
namespace {

using Words = std::vector<std::string>;

std::string network(const std::string& lines, const std::string& name = "api") {
  return "network " + name + " { purpose = \"p\"; host = \"example.com\"\n" + lines + "\n}\n";
}

std::string secret(const std::string& lines) {
  return "secret token { purpose = \"p\"\n" + lines + "\n}\n";
}

NetworkBlock network_with(const std::string& lines) {
  return policy_with(network(lines)).networks.at(0);
}

TEST_CASE("a network block's defaults are the narrow ones") {
  const NetworkBlock block = policy_with(network("") + "limits { time = 9s }").networks.at(0);
  CHECK(block.protocol.value == Protocol::https);
  CHECK(block.port.value == 443);
  CHECK(block.addresses.value.empty());
  CHECK(block.allow.empty());
  CHECK_FALSE(block.query.value.any);
  CHECK(block.query.value.names.empty());
  CHECK(block.redirects.value == Redirects::none);
  CHECK(block.credential.value.empty());
  CHECK(block.requests.value == 100);
  CHECK(block.upload.value == mebibytes(1));
  CHECK(block.download.value == mebibytes(100));
  CHECK(block.response.value == mebibytes(10));
  CHECK(block.expires.value == seconds(9));
  CHECK(network_with("protocol = http").port.value == 80);
}

TEST_CASE("destinations have one spelling") {
  const Policy policy = policy_with(R"(network api { purpose = "p"; host = "*.Example.COM"
      allow [POST, GET, POST] ["/b/", "/%61%2f", "/b"] }
    fetch list { url = "https://Example.com:443/x/a.csv?v=1" })");
  CHECK(policy.networks.at(0).host.value == "*.example.com");
  CHECK(policy.networks.at(0).allow.at(0).methods == Words{"GET", "POST"});
  CHECK(policy.networks.at(0).allow.at(0).paths == Words{"/a%2F", "/b"});
  CHECK(policy.fetches.at(0).url.value == "https://example.com/x/a.csv?v=1");
  CHECK(policy.fetches.at(0).file == "a.csv");
}

TEST_CASE("an empty list grants nothing") {
  CHECK(network_with("allow [] \"/**\"; allow GET []").allow.empty());
  CHECK_FALSE(network_with("query = []").query.value.any);
  CHECK(network_with("query = any").query.value.any);
  CHECK_FALSE(network_with("query = \"any\"").query.value.any);
  // No ranges would mean `public`.
  CHECK_FALSE(errors_in(network("addresses = []")).empty());
}

TEST_CASE("blocks of one name merge, and each `allow` keeps its own schema") {
  const std::string profile = "profile q {" + network(R"(requests = 5; upload = 1kB
    allow POST "/a" { schema = "a.json" }; deny GET "/x")") +
                              "}";
  const std::string body = R"(use q; network api { requests = 7; allow POST "/b" })";
  const Policy policy =
      policy_of(load_files({{"main.policy", policy_text(body, profile)}, {"a.json", "{}"}}));
  REQUIRE(policy.networks.size() == 1);
  const NetworkBlock& block = policy.networks[0];
  CHECK(block.requests.value == 7);
  CHECK(block.upload.value.bytes == 1000);
  CHECK(block.deny.size() == 1);
  REQUIRE(block.allow.size() == 2);
  for (const RequestLine& line : block.allow)
    CHECK(line.schema.value.has_value() == (line.paths == Words{"/a"}));
}

TEST_CASE("a profile takes destinations and secrets as parameters") {
  const std::string profile = R"(profile q(name: host, verbs: [method], key: secret,
                                           ranges: addresses = public) {
    network api { purpose = "p"; host = name; allow verbs "/"; credential = key; addresses = ranges } })";
  const std::string use = secret("basic = \"me\"") + "use q(verbs = PUT, key = token, name = ";
  const NetworkBlock block = policy_with(use + "\"a.example.com\")", profile).networks.at(0);
  CHECK(block.host.value == "a.example.com");
  CHECK(block.allow.at(0).methods == Words{"PUT"});
  CHECK(block.credential.value == "token");
  CHECK(errors_in(use + "\"a b\")", profile) == "bad-destination");
}

TEST_CASE("a secret lasts as long as the job, and its fetches") {
  const std::string body = secret("header = \"X-Key:{}\"") + "limits { time = 10s }\n";
  CHECK(policy_with(body).secrets.at(0).header.value == "X-Key: {}");
  CHECK(policy_with(body).secrets.at(0).lifetime.value == seconds(10));
  CHECK(policy_with(body + R"(fetch f { url = "https://example.com/a" })")
            .secrets.at(0)
            .lifetime.value == seconds(310));
}

TEST_CASE("a secret's header cannot change how a request travels") {
  for (const std::string header : {"content-LENGTH: {}", "Transfer_Encoding: {}", "X: {}{}",
                                   "X Y: {}", "{}: 1", ": {}", "X: {}\\n", "X: é{}"}) {
    CHECK_MESSAGE(errors_in(secret("header = \"" + header + "\"")) == "bad-secret", header);
  }
}

TEST_CASE("one mistake about the network gives one error") {
  CHECK(errors_in(network("port = 65536")) == "out-of-range");
  CHECK(errors_in(network("requests = 0")) == "out-of-range");
  CHECK(errors_in(network("credential = \"token\"")) == "type-mismatch");
  CHECK(errors_in(network("credential = token")) == "undeclared-secret");
  CHECK(errors_in(network("allow TRACE \"/\"")) == "unknown-name");
  CHECK(errors_in(network("allow GET")) == "malformed-statement");
  CHECK(errors_in(network(R"(deny POST "/" { schema = "a.json" })")) == "malformed-statement");
  CHECK(errors_in(network("allow GET \"/\""), "const GET = POST") == "hidden-name");
  CHECK(errors_in("network api { purpose = \"p\" }") == "missing-setting");
  CHECK(errors_in(secret("haeder = \"X: {}\"")) == "unknown-setting");
  CHECK(errors_in(R"(fetch outputs { url = "https://example.com/a" })") == "reserved-name");
  CHECK(errors_in(R"(fetch f { url = "http://example.com/a"; protocol = htp })") == "unknown-name");
}

TEST_CASE("an asserted URL without a port stands for every port") {
  const auto urls =
      policy_with(
          R"(assert never request GET ["https://*/**", "http://[::1]:81/a", "http://[::1]/"])")
          .assertions.requests.at(0)
          .urls;
  REQUIRE(urls.size() == 3);
  CHECK(urls[0].host == "*");
  CHECK_FALSE(urls[0].port);
  CHECK(urls[1].protocol == Protocol::http);
  CHECK(urls[1].host == "[::1]");
  CHECK(urls[1].port.value_or(0) == 81);
  CHECK_FALSE(urls[2].port);
}

TEST_CASE("an asserted folder or host stands for all that is beneath it") {
  const auto path_of = [](const std::string& rest) {
    const Policy policy = policy_with("assert never request GET \"https://a.test" + rest + "\"");
    return policy.assertions.requests.at(0).urls.at(0).path;
  };
  CHECK(path_of("/a") == "/a");
  CHECK(path_of("/a/") == "/a/**");
  CHECK(path_of("/a/*/") == "/a/*/**");
  CHECK(path_of("/a/**/") == "/a/**");
  for (const char* top : {"", "/", ":8443"}) CHECK(path_of(top) == "/**");
}

TEST_CASE("an assertion that no request could break is an error") {
  CHECK(errors_in(R"(assert never request [] "https://a.test/a")") == "empty-assertion");
  CHECK(errors_in("assert never request GET []") == "empty-assertion");
  CHECK(errors_in("assert never request GET urls", "const urls = []") == "empty-assertion");
  for (const char* rest : {"/a?b=1", "?b", "/a#b", "#b", "/a//", "/a/../b", "/a%2F%2Fb", "/a%00",
                           "/a b", "/%", ":0/a", ":/a", "@b.test/a"}) {
    INFO(rest);
    CHECK(errors_in(fmt::format("assert never request GET \"https://a.test{}\"", rest)) ==
          "bad-destination");
  }
}

TEST_CASE("blocks and paths are limited") {
  std::string blocks;
  std::string rules;
  for (int count = 0; count < 100; ++count) blocks += network("", fmt::format("n{}", count));
  for (int count = 0; count < 1000; ++count) rules += fmt::format("allow GET \"/{}\"\n", count);
  CHECK(errors_in(blocks).empty());
  CHECK(errors_in(blocks + network("")) == "compiler-limit");
  CHECK(errors_in(network(rules)).empty());
  CHECK(errors_in(network(rules + "deny GET \"/a\"")) == "compiler-limit");
}

TEST_CASE("damaged network text gives a policy or an error, and never neither") {
  const std::string whole = policy_text(
      secret("header = \"X: {}\"") +
      network(R"(allow [GET, PUT] "/a/**" {}; deny GET "/a%2fb"; query = ["q"]; credential = token
        addresses = ["10.0.0.0/8"] because "r"; port = 1)") +
      R"(fetch f { url = "http://[::1]:8/a"; protocol = http; redirects = granted }
      assert never request POST "https://*.example.com:1/**")");
  check_damaged_copies(whole);
}

}  // namespace
}  // namespace policyc::compiler
