#include "runtime/rules/network/decision.h"

#include "runtime/base/text.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

RequestRule get(const std::string& verb, const std::string& path) {
  return {.methods = {"GET"},
          .paths = {must(parse_path_pattern(path))},
          .rule = fmt::format("{} GET \"{}\"", verb, path)};
}

NetworkRule block(const std::string& name, const std::string& host, const std::string& path) {
  return {.name = name, .host = host, .port = 443, .allow = {get("allow", path)}};
}

BrokerRules allowing(const std::string& path, const std::string& host = "a.test") {
  return {.networks = {block("api", host, path)}};
}

Url url(const std::string& text) {
  return must(parse_url(text.starts_with('/') ? "https://a.test" + text : text));
}

RequestVerdict judge(const BrokerRules& rules, const std::string& text) {
  return judge_request(rules, "GET", url(text));
}

struct Example {
  std::string pattern;
  std::vector<std::string> matched;
  std::vector<std::string> unmatched;
};

}  // namespace

TEST_CASE("an allow judges the path as it is sent") {
  for (const auto& [pattern, matched, unmatched] : std::vector<Example>{
           {"/", {"/", "/?"}, {"/a"}},
           {"/simple/*/",
            {"/simple/p/", "/simple/p", "/simple/a%2fb"},
            {"/simple/", "/simple/p/q"}},
           {"/a/**", {"/a", "/a/", "/%61/b/c/"}, {"/", "/ab", "/A/b", "/a%2fb", "/a;x/b"}},
           {"/@s%2fn", {"/@s%2fn", "/@s%2Fn"}, {"/@s/n", "/%40s%2fn"}}}) {
    for (const auto& path : matched) CHECK_MESSAGE(judge(allowing(pattern), path).allowed, path);
    for (const auto& path : unmatched) CHECK_MESSAGE(!judge(allowing(pattern), path).allowed, path);
  }
}

TEST_CASE("a deny judges the path as any server might read it") {
  for (const auto& [pattern, matched, unmatched] : std::vector<Example>{
           {"/a/b/**",
            {"/a/b", "/a/b/", "/a/%62/c", "/a%2fb", "/a%5Cb/c", "/a%252fb", "/a%25252Fb",
             "/a/%2562", "/a;x/b;y/c", "/a/b%3bx", "/a;x%2fy/b", "/a%2fb;x"},
            {"/a", "/a/bc", "/a/B", "/a/c%2fb"}},
           {"/a:b/*/c", {"/a%3ab/x%2fy/c", "/a:b%2fx%5cy/c"}, {"/a:b/x/y/c"}},
           {"/%40s%2fn", {"/@s/n", "/@s%2fn", "/%40s/n"}, {"/@s"}},
           {"/a;x", {"/a;x", "/a%3Bx"}, {"/a"}}}) {
    BrokerRules rules = allowing("/**");
    rules.networks[0].deny = {get("deny", pattern)};
    for (const auto& path : matched)
      CHECK_MESSAGE(judge(rules, path).rule == rules.networks[0].deny[0].rule, path);
    for (const auto& path : unmatched) CHECK_MESSAGE(judge(rules, path).allowed, path);
  }
}

TEST_CASE("a deny holds across blocks and ports, and for redirects and fetches") {
  BrokerRules rules = allowing("/**");
  rules.networks.push_back(
      {.name = "all", .host = "*.test", .port = 8, .deny = {get("deny", "/x")}});
  rules.networks[1].deny[0].reason = "private";
  const FetchRule fetch{.url = "https://a.test/x"};
  for (const auto& verdict :
       {judge(rules, "/x"), judge_fetch(rules, fetch, url("/x")),
        judge_redirect(rules, rules.networks[0], url("/"), "GET", url("/x"))}) {
    CHECK_FALSE(verdict.allowed);
    CHECK(verdict.explanation ==
          R"(GET https://a.test/x is denied by `deny GET "/x"` in network `all`: private)");
    CHECK(verdict.reason == "private");
    CHECK(verdict.allowed_by.empty());
  }
}

TEST_CASE("a verdict names its block and every allow that matches") {
  BrokerRules rules = allowing("/a/*");
  rules.networks[0].allow.push_back(get("allow", "/*/b"));
  const RequestVerdict verdict = judge(rules, "/a/b");
  CHECK(verdict.network == rules.networks.data());
  CHECK(verdict.allows.size() == 2);
  CHECK(verdict.rule == R"(allow GET "/a/*")");
  rules.networks.push_back(block("other", "*.test", "/a/b"));
  CHECK_FALSE(judge(rules, "/a/b").allowed);
  CHECK(judge(rules, "/a/b").explanation.starts_with("networks `api` and `other` both allow"));
  CHECK(judge(rules, "/a/c").allowed);
}

TEST_CASE("a refusal names the missing grant") {
  BrokerRules rules = allowing("/a");
  rules.networks[0].query.names = {"page"};
  CHECK(judge(rules, "/a?p%61ge=1&page=2").allowed);
  CHECK(judge(rules, "/b").explanation == "network `api` has no `allow` for GET /b");
  CHECK(judge(rules, "/b").rule == "default");
  CHECK(judge(rules, "/b\"/").allowed_by == R"(allow GET "/b\"")");
  CHECK(judge(rules, "/b/c**d").allowed_by == R"(allow GET "/b/**")");
  CHECK(judge_request(rules, "HEAD", url("/a")).allowed_by == R"(allow HEAD "/a")");
  CHECK(judge(rules, "/a?page=1;all").allowed_by == R"(query = ["all", "page"])");
  CHECK(judge(rules, "/a?=1").allowed_by == "query = any");
  CHECK(judge(rules, "https://a.test:8/a").explanation.contains("not by https on port 8"));
  CHECK(judge(rules, "http://a.test:443/a").explanation.contains("not by http on port 443"));
  CHECK(judge(rules, "https://b.test/a").explanation == "no `network` block names the host b.test");
  CHECK(judge(rules, "http://10.0.0.1:8/?q").allowed_by ==
        R"(network service { purpose = "…"; host = "10.0.0.1"; protocol = http because "…"; )"
        R"(port = 8; addresses = ["10.0.0.1"] because "…"; allow GET "/"; query = ["q"] })");
  rules.networks[0].allow[0].methods = {"get", "TRACE", "CONNECT"};
  for (const std::string& method : rules.networks[0].allow[0].methods)
    CHECK(judge_request(rules, method, url("/a")).explanation.starts_with("no rule can allow"));
}

TEST_CASE("a refusal is printable and short, whatever was asked") {
  const BrokerRules rules = allowing("/a");
  const std::string filler(8000, 'x');
  for (const auto& verdict : {judge(rules, "/b/" + filler), judge(rules, "/a?%1b%0a%ff" + filler),
                              judge(rules, "https://b.test/?" + filler),
                              judge_request(rules, "\x1b" + filler, url("/"))}) {
    const std::string text = verdict.explanation + verdict.allowed_by;
    CHECK_FALSE(verdict.allowed);
    CHECK(printable(text) == text);
    CHECK(text.size() < 500);
  }
}

TEST_CASE("a wildcard stands for names beneath it") {
  const BrokerRules rules = allowing("/", "*.a.test");
  for (const std::string name : {"b.a.test", "c.b.a.test", "a.test", "ba.test", "b.a.test.c"}) {
    const bool beneath = name.ends_with(".a.test");
    CHECK(is_granted_name(rules, name) == beneath);
    CHECK(judge(rules, "https://" + name).allowed == beneath);
  }
  for (const auto* name : {"*.a.test", "..a.test", "b\n.a.test", ""})
    CHECK_FALSE(is_granted_name(rules, name));
  CHECK_FALSE(judge(allowing("/", "*.8.8"), "https://8.8.8.8").allowed);
  CHECK_FALSE(is_granted_name({.fetches = {{.url = "https://a.test/"}}}, "a.test"));
}

TEST_CASE("case 9: a metadata address as the host needs its own grant") {
  for (const std::string host :
       {"169.254.169.254", "[::ffff:a9fe:a9fe]", "[64:ff9b::a9fe:a9fe]", "[fd00:ec2:0::0254]"}) {
    const Url target = url("https://" + host);
    BrokerRules rules = allowing("/", target.host);
    FetchRule fetch{.url = to_string(target)};
    rules.networks[0].addresses = fetch.addresses = {"0.0.0.0/0", "::/0"};
    CHECK(judge_request(rules, "GET", target).explanation.contains("metadata"));
    CHECK(judge_fetch(rules, fetch, target).explanation.contains("metadata"));
    rules.networks[0].addresses = fetch.addresses = {host};
    CHECK(judge_request(rules, "GET", target).allowed);
    CHECK(judge_fetch(rules, fetch, target).allowed);
  }
  for (const std::string host : {"2852039166", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518",
                                 "169.254.169.254.", "%3169.254.169.254", "a@169.254.169.254"})
    CHECK_FALSE(parse_url("http://" + host).has_value());
}

TEST_CASE("redirects go only as far as the block or the fetch says") {
  BrokerRules rules = allowing("/a/**");
  rules.networks.push_back(block("other", "b.test", "/"));
  FetchRule fetch{.url = "https://a.test/f?v=1"};
  const std::vector<std::string> targets{"/f?v=1",
                                         "/a/b",
                                         "/c",
                                         "https://b.test",
                                         "https://c.test",
                                         "http://a.test:443/a",
                                         "https://a.test:8/a"};
  const auto outcomes = [&](Redirects redirects) {
    rules.networks[0].redirects = fetch.redirects = redirects;
    std::string by_block;
    std::string by_fetch;
    for (const std::string& to : targets) {
      const auto verdict = judge_redirect(rules, rules.networks[0], url("/a"), "GET", url(to));
      by_block += verdict.allowed ? 'y' : '-';
      by_fetch += judge_fetch(rules, fetch, url(to)).allowed ? 'y' : '-';
    }
    return by_block + " " + by_fetch;
  };
  CHECK(outcomes(Redirects::none) == "------- y------");
  CHECK(judge_fetch(rules, fetch, url("/c")).allowed_by == "redirects = same_host");
  CHECK(outcomes(Redirects::same_host) == "-y----- yyy----");
  CHECK(judge_fetch(rules, fetch, url("https://b.test")).allowed_by == "redirects = granted");
  CHECK(outcomes(Redirects::granted) == "-y-y--- yyyy---");
  CHECK(judge_fetch(rules, fetch, url("/a/b")).network == nullptr);
  CHECK(judge_fetch(rules, fetch, url("https://b.test")).network == &rules.networks[1]);
}

TEST_CASE("rules that are not in normal form are refused") {
  CHECK(check_destinations(allowing("/a%2f*/", "*.a.test")).has_value());
  CHECK(error_of(check_destinations(allowing("/", "A.test"))) ==
        "api: `A.test` must be written `a.test`");
  BrokerRules rules = allowing("/");
  SUBCASE("a path") { rules.networks[0].deny = {{.methods = {"GET"}, .paths = {"/%61"}}}; }
  SUBCASE("a method") { rules.networks[0].allow[0].methods = {"CONNECT"}; }
  SUBCASE("a range") { rules.networks[0].addresses = {"10.0.0.1/8"}; }
  SUBCASE("a fetch's URL") { rules.fetches = {{.url = "https://a.test:443/"}}; }
  SUBCASE("a fetch's range") { rules.fetches = {{.url = "https://a.test/", .addresses = {"a"}}}; }
  CHECK_FALSE(check_destinations(rules).has_value());
}

}  // namespace policyc
