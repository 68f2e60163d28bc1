#include <algorithm>

#include "compiler/analysis/request_checks.h"
#include "compiler/review/violations.h"
#include "tests/unit/compiler/review/request_texts.h"

namespace policyc::compiler {
namespace {

std::string get(const std::string& path, const std::string& more = "") {
  return fmt::format("allow GET \"{}\"; {}", path, more);
}

std::string all(const std::string& more = "") { return network(get("/**", more)); }

std::string pinned_to(char digit) {
  return fetch("size = 1MiB; digest = \"sha256:" + std::string(64, digit) + "\"");
}

std::string messages(const Diagnostics& found) {
  Words texts;
  for (const Diagnostic& one : found) texts.push_back(one.message);
  return join(texts, "; ");
}

constexpr const char* inner = R"(addresses = ["10.0.0.0/24"] because "r")";
constexpr const char* outer = R"(addresses = ["10.0.0.0/16"] because "r")";
constexpr const char* follows = "size = 1MiB; redirects = same_host";
constexpr const char* deny_key = R"(deny GET "/k/**")";

TEST_CASE("request assertions and overlaps are decided, with an example") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {all() + never("POST", "https://*/**"), ""},
      {all() + never("GET", "http://a.test/**") + never("GET", "https://a.test:8443/**"), ""},
      {all() + never("GET", "https://*.a.test/**"), ""},
      {all() + never("GET", "https://*.test/k/*"), "the job can send `GET https://a.test/k/x`"},
      {all(deny_key) + never("GET", "https://a.test/k/*"), ""},
      {all(R"(deny GET "/*/**")") + never("GET", "https://*/**"),
       "the job can send `GET https://a.test/`"},
      {network(get("/k;v", deny_key)) + never("GET", "https://*/**"), ""},
      {network(get("/**"), "n", "*.a.test") + network(get("/a", deny_key), "m", "x.a.test") +
           never("GET", "https://*/k"),
       "the job can send `GET https://x1.a.test/k`; "
       "`network m` and `network n` both allow `GET https://x.a.test/a`"},
      {network(get("/k/*", deny_key)) + network(get("/**"), "m"), ""},
      {all() + network(get("/**", "port = 8443"), "m"), ""},
      {fetch() + never("GET", "https://a.test/k"), ""},
      {fetch() + never("GET", "https://a.test/*"), "`fetch f` sends `GET https://a.test/f`"},
      {fetch(follows) + never("GET", "https://a.test/k"),
       "`fetch f` can be redirected to `GET https://a.test/k`"},
      {fetch(follows) + network(get("/a", deny_key)) + never("GET", "https://a.test/k"), ""},
      {fetch() + "assert never network", "`fetch f` reaches a.test"},
      {all() + "assert never network", "`network n` reaches a.test"},
  };
  for (const auto& each : cases) {
    INFO(each.first);
    const Policy policy = load(each.first);
    Diagnostics found = check_request_assertions(policy);
    std::ranges::move(check_request_overlaps(policy), std::back_inserter(found));
    CHECK(messages(found) == each.second);
  }
}

TEST_CASE("an assertion covers every spelling that a deny covers") {
  struct Spelling {
    std::string lines;
    std::string asserted;
    std::string sent;
  };
  const std::vector<Spelling> cases{
      {get("/*"), "/admin/users", "/admin%2Fusers"},
      {get("/*x/users"), "/admin/users", "/admin;x/users"},
      {get("/v1/*.json"), "/v1/admin/users", "/v1/admin%2Fusers;.json"},
      {get("/v1/*/info"), "/v1/a/b/info", "/v1/a%2Fb/info"},
      {get("/v1/*"), "/v1", "/v1/;x"},
      {get("/admin%5Cusers"), "/admin/users", "/admin%5Cusers"},
      {get("/admin%252Fusers/*"), "/admin/users/a", "/admin%252Fusers/a"},
      {get("/%2561dmin"), "/admin", "/%2561dmin"},
      {get("/admin;v=1/**"), "/admin/**", "/admin;v=1"},
      {get("/admin/users"), "/admin%2Fusers", "/admin/users"},
      {get("/admin/users"), "/admin/", "/admin/users"},
      {get("/admin/users"), "/", "/admin/users"},
      {get("/admin/users"), "", "/admin/users"},
      {get("/admin/users"), "/admin", ""},
      {get("/administer"), "/admin/", ""},
      {get("/v1/**"), "/admin/**", ""},
      {get("/v1/*/info"), "/v1/*/keys", ""},
      {get("/p/g%2Fone/*"), "/p/g%2Ftwo/**", ""},
      {get("/*", R"(deny GET "/admin/users")"), "/admin/users", ""},
      {get("/**", R"(deny GET ["/admin", "/admin/*/**"])"), "/admin/", ""},
      {get("/**", R"(deny GET "/a/b")"), "/a%2Fb", ""},
      {get("/*", R"(deny GET "/*")"), "/a/b", ""},
  };
  for (const auto& [lines, asserted, sent] : cases) {
    const std::string text = network(lines) + never("GET", "https://a.test" + asserted);
    INFO(text);
    const Diagnostics found = check_request_assertions(load(text));
    REQUIRE(found.size() == (sent.empty() ? 0 : 1));
    if (sent.empty()) continue;
    INFO(found[0].message);
    CHECK(found[0].message.starts_with("the job can send `GET https://a.test" + sent + "`"));
    const std::string deny(split(found[0].hint, '`').at(1));
    CHECK(check_request_assertions(
              load(network(lines + "\n" + deny) + never("GET", "https://a.test" + asserted)))
              .empty());
  }
}

TEST_CASE("an assertion covers every way to write its host") {
  const auto is_proved = [](const std::string& host, const std::string& url) {
    return check_request_assertions(load(network(get("/a", inner), "n", host) + never("GET", url)))
        .empty();
  };
  CHECK_FALSE(is_proved("a.test", "https://A.Test./a"));
  CHECK_FALSE(is_proved("A.TEST.", "https://*.test:443/a"));
  CHECK_FALSE(is_proved("10.0.0.1", "https://*/a"));
  CHECK_FALSE(is_proved("[::ffff:10.0.0.1]", "https://10.0.0.1/a"));
  CHECK_FALSE(is_proved("10.0.0.1", "https://[::FFFF:a00:1]/a"));
  CHECK(is_proved("10.0.0.1", "https://10.0.0.2/a"));
  CHECK(is_proved("10.0.0.1", "https://*.test/a"));
}

TEST_CASE("a schema holds for every spelling of its path, in a diff and under a ceiling") {
  const std::string top = "allow POST \"/*\"\n";
  const std::string run = post("/admin/run", "a");
  const std::string lost = "schema of POST /admin/run in network n";
  const std::string anywhere = network(R"(allow POST "/**")", "any", "*");
  const std::vector<Case> cases{
      {network(top + run), network(top), lost},
      {network(top + run), network(top) + network(run, "m"), lost},
      {network(top + run), network(top + post("/admin/run", "b")), lost + "?"},
      {network(top + post("/admin/*", "a")), network(top + run),
       "schema of POST /admin/* in network n"},
      {network(top + run), network(post("/admin/run", "spaced") + top, "m"), ""},
      {network(top + run), network(top + R"(deny POST "/admin/**")"), ""},
      {network(top) + network(run, "m"), network(top) + network(run, "m"), ""},
      {network("allow POST \"/v1/*\"\n" + run), network(R"(allow POST "/v1/*")"), ""},
      {network(top + run, "any", "*"), network(top), lost},
      {anywhere + network(run, "m"), network(top), lost},
      {anywhere + network(run, "m"), network(top + run), ""},
      {anywhere + network(run, "m"), network(top, "n", "b.test"), ""},
      {anywhere + network(run, "m"), anywhere + network(run, "m"), ""},
  };
  for (const Case& each : cases) {
    INFO(each.before, " → ", each.after);
    Changes found = find_widenings(load(each.before), load(each.after));
    std::erase_if(found, [](const Change& one) { return !one.subject.starts_with("schema"); });
    CHECK(subjects(found) == each.found);
    CHECK(subjects(find_excess(load(each.after), load(each.before))) == each.found);
  }
}

TEST_CASE("a deny holds in other blocks and on other ports, and vanishes with its block") {
  const std::string guard = network(get("/a", R"(port = 1; deny GET "/k/a")"), "m", "*.test");
  const std::string anywhere = network(get("/**", R"(deny GET "/k/a")"), "any", "*");
  const Policy open = load(network(get("/*")));
  for (const std::string& before : {guard + network(get("/*")), anywhere + network(get("/*"))}) {
    for (const Changes& found :
         {find_widenings(load(before), open), find_excess(open, load(before))}) {
      REQUIRE(!found.empty());
      CHECK(found[0].example == "GET https://a.test/k%2Fa");
    }
  }
  const std::string apart = network(get("/*/b"));
  CHECK(find_widenings(load(guard + apart), load(apart)).empty());
}

TEST_CASE("a diff knows a fetch by its name, and sees what a dropped credential leaves open") {
  const std::string with_s = secret("s") + network(get("/a", "credential = s"));
  const std::string other = network(get("/b"), "m");
  const std::string far = network(get("/b", "credential = s"), "far", "b.test");
  const std::vector<Case> cases{
      {fetch(), fetch("size = 1MiB", "g"), "fetch g"},
      {fetch() + fetch("size = 1MiB", "g", "/x/f"),
       fetch("size = 1MiB", "f", "/x/f") + fetch("size = 1MiB", "g"), "fetch f; fetch g"},
      {pinned_to('a') + fetch("size = 1MiB", "g"),
       fetch() + fetch("size = 1MiB; digest = \"sha256:" + std::string(64, 'a') + "\"", "g"),
       "digest of fetch f"},
      {fetch() + fetch("size = 1MiB", "g"), fetch(), ""},
      {with_s, network(get("/a")), "credential of network n; secret s?"},
      {with_s + other, other, "secret s?"},
      {with_s + other + far, secret("s") + other + far, "hosts of secret s?"},
      {with_s + fetch(), fetch(), "secret s?"},
      {with_s + pinned_to('a'), pinned_to('a'), ""},
      {with_s + far + fetch(), secret("s") + far + fetch(), "hosts of secret s?"},
      {with_s + network(get("/b"), "m", "b.test"), network(get("/b"), "m", "b.test"), ""},
      {with_s, "", ""},
  };
  for (const Case& each : cases) {
    INFO(each.before, " → ", each.after);
    CHECK(subjects(find_widenings(load(each.before), load(each.after))) == each.found);
  }
  CHECK(diff_policies(load(network(get("/a"))), load(with_s)).narrowings.empty());
}

TEST_CASE("a diff finds each way in which requests widen") {
  const std::string with_s = all("credential = s");
  const std::vector<Case> cases{
      {network(get("/a/*")), network(get("/a/**")), "GET https://a.test/a/**"},
      {all(), network(get("/**", "port = 8443")), "GET https://a.test:8443/**"},
      {all(), network(get("/**"), "n", "*.test"), "GET https://*.test/**"},
      {all(deny_key), all(), "GET https://a.test/k/**"},
      {all(R"(deny GET "/k/a")"), network(get("/*")), "GET https://a.test/k/a"},
      {all(R"(deny GET "/k%2Fa")"), network(get("/k/a")), "GET https://a.test/k%2Fa"},
      {all(R"(deny GET "/k%2Fa")"), all(R"(deny GET "/k%2F*")"), ""},
      {all(deny_key), network(get("/a/*")), ""},
      // "/;x" was denied, because some servers read it as "/".
      {network(get("/*", R"(deny GET "/")")), network(get("/*")), "GET https://a.test/"},
      {network(post("/", "a")), network(R"(allow POST "/")"), "schema of POST / in network n"},
      {all(R"(query = ["a"])"), all(R"(query = ["b"])"), "query of network n"},
      {all(R"(query = ["x"])"), all("query = any"), "query of network n"},
      {all("query = any"), all(R"(query = ["a"])"), ""},
      {network(post("/a", "a")), network(R"(allow POST "/a")"), "schema of POST /a in network n"},
      {network(post("/a", "a")), network(post("/a", "b")), "schema of POST /a in network n?"},
      {network(post("/a", "a")), network(post("/a", "spaced") + post("/a", "b")), ""},
      {all(inner), all(outer), "addresses of network n"},
      {all(inner), all(), "addresses of network n"},
      {all(outer), all(inner), ""},
      {all(), all("redirects = same_host"), "redirects of network n"},
      {all(), all("requests = 101; upload = 2MiB; download = 1GiB; response = 11MiB"),
       "response of network n; requests of network n; upload of network n; download of network n"},
      {all("expires = 10s"), all(), "expires of network n"},
      {all(), all() + "limits { time = 2min }", "time"},
      {all("upload = 2MiB; download = 200MiB"), network(get("/a"), "a") + network(get("/b"), "b"),
       "requests of network a and network b"},
      {all(), secret("s") + with_s, "credential of network n; secret s"},
      {secret("s") + with_s, secret("s", "2min", R"(basic = "u")") + with_s,
       "presentation of secret s; lifetime of secret s"},
      {all(), all() + fetch(), "fetch f"},
      {fetch(), fetch("size = 1MiB", "f", "/g"), "fetch f"},
      {fetch(), fetch() + fetch("size = 1MiB", "g"), "fetch g"},
      {fetch(), fetch("size = 2MiB; redirects = granted"), "redirects of fetch f; size of fetch f"},
      {pinned_to('a'), pinned_to('b'), "digest of fetch f"},
      {pinned_to('a'), fetch(), "digest of fetch f"},
      {fetch(), pinned_to('a'), ""},
      {fetch(follows) + network(get("/a", deny_key)), fetch(follows) + network(get("/a")),
       "GET https://a.test/k/**, by fetch f"},
  };
  for (const Case& each : cases) {
    INFO(each.before, " → ", each.after);
    CHECK(subjects(find_widenings(load(each.before), load(each.after))) == each.found);
  }
}

TEST_CASE("renaming and respelling requests is no change, and dropping an assertion widens") {
  const Policy before = load(network(get("/a/**")) + fetch() + never("POST", "https://a.test/a"));
  const std::string renamed = network(get("/a", get("/a/*/**")), "m") + fetch();
  CHECK(diff_policies(before, load(renamed + never("POST", "https://*/**"))).is_empty());
  CHECK(subjects(diff_policies(before, load(renamed)).widenings) ==
        "assert never request POST https://a.test/a");
  CHECK(subjects(diff_policies(load(never("GET", "https://a.test/")), load("")).widenings) ==
        "assert never request GET https://a.test/**");
}

TEST_CASE("an assertion that is restated for fewer spellings is dropped") {
  const auto dropped = [](const std::string& before, const std::string& after) {
    const PolicyDiff diff = diff_policies(load(never("GET", "https://a.test" + before)),
                                          load(never("GET", "https://a.test" + after)));
    return subjects(diff.widenings);
  };
  CHECK(dropped("/a%2Fb", "/*") == "assert never request GET https://a.test/a%2Fb");
  CHECK(dropped("/a/", "/a") == "assert never request GET https://a.test/a/**");
  CHECK(dropped("/a/", "/a/**").empty());
}

TEST_CASE("a ceiling bounds requests, fetches and secrets") {
  const std::string with_s = all("credential = s");
  const std::string small = network(get("/**", "response = 1kB"), "m", "b.test");
  const std::vector<Case> cases{
      {"", all(), "GET https://a.test/**"},
      {"", fetch(), "GET https://a.test/f, by fetch f"},
      {all(), all("requests = 900; redirects = granted; expires = 30s"), ""},
      {all("requests = 150"), network(get("/a"), "a") + network(get("/b"), "b"),
       "requests of network a and network b"},
      {all("redirects = none"), all("redirects = granted"), "redirects of network n"},
      {all(), all("query = any"), "query of network n"},
      {all(), all(inner), "addresses of network n"},
      {all("query = any"), fetch(follows), ""},
      {all(), fetch(follows), "query of fetch f"},
      {all(), fetch("size = 1MiB", "f", "/f?a=1"), "query of fetch f"},
      {all("response = 1kB"), fetch(), "response of fetch f"},
      {network(get("/f")), fetch(), ""},
      {network(get("/f", "query = any")), fetch(follows), "GET https://a.test/**, by fetch f"},
      {all(R"(query = any; deny GET "/k/**")"), fetch(follows),
       "GET https://a.test/k/**, by fetch f"},
      {pinned_to('a'), fetch(), "digest of fetch f"},
      {pinned_to('a') + all(), fetch(), "digest of fetch f"},
      {pinned_to('a') + all(), fetch("size = 1MiB", "g"), ""},
      {pinned_to('a') + all(), fetch("size = 1MiB", "f", "/g"), "fetch f"},
      {pinned_to('a'), fetch("size = 1MiB", "g"), "digest of fetch g"},
      {fetch(), fetch("size = 1MiB", "g"), ""},
      {fetch(), fetch() + fetch("size = 1MiB", "e"), "GET https://a.test/f, by fetch e"},
      {all() + R"(input f { files = "*.csv" })", fetch(), "fetch f"},
      {all() + R"(input g { files = "*.csv" })", fetch(), ""},
      {all("requests = 1"), fetch(), ""},
      {all("query = any; requests = 10"), fetch(follows), "requests of fetch f"},
      {all("query = any; requests = 11"), fetch(follows), ""},
      {all("query = any") + small, fetch("size = 1MiB; redirects = granted") + small,
       "response of fetch f"},
      {all("query = any") + small, fetch("size = 1kB; redirects = granted") + small, ""},
      {all("query = any") + small, fetch(follows) + small, ""},
      {secret("s") + with_s, all(), ""},
      {secret("s") + with_s, secret("t") + all("credential = t"),
       "credential of network n; secret t"},
  };
  for (const Case& each : cases) {
    INFO(each.after, " within ", each.before);
    CHECK(subjects(find_excess(load(each.after), load(each.before))) == each.found);
  }
  const std::string ceiling = all() + never("GET", "https://*/k");
  CHECK(messages(check_within(load(all()), load(ceiling))).contains("GET https://a.test/k"));
  CHECK(messages(check_within(load(fetch()), load("assert never network"))).contains("reaches"));
}

TEST_CASE("a ceiling's block for every host gives way to one that names a host") {
  const Policy ceiling = load(network(get("/**"), "any", "*") + network(get("/in", inner)));
  CHECK(check_request_overlaps(ceiling).empty());
  const auto excess = [&](const std::string& body) {
    return subjects(find_excess(load(body), ceiling));
  };
  CHECK(excess(network(get("/**"), "n", "*.b.test") + fetch()).empty());
  CHECK(excess(network(get("/in", inner))).empty());
  CHECK(excess(network(get("/out", inner))) == "addresses of network n");
  CHECK(excess(network(R"(allow PUT "/a")")) == "PUT https://a.test/a");
}

}  // namespace
}  // namespace policyc::compiler
