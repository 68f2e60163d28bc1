#include <algorithm>

#include "compiler/analysis/compare/review.h"
#include "compiler/analysis/request_checks.h"
#include "compiler/backend/broker.h"
#include "runtime/format/network/decision.h"
#include "tests/unit/compiler/analysis/compare/comparing.h"

namespace policyc {
namespace {

std::string network(const std::string& lines, const std::string& name = "n",
                    const std::string& host = "a.test") {
  return fmt::format("network {} {{ purpose = \"p\"; host = \"{}\"\n{}\n}}\n", name, host, lines);
}

std::string get(const std::string& path, const std::string& more = "") {
  return fmt::format("allow GET \"{}\"; {}", path, more);
}

std::string all(const std::string& more = "") { return network(get("/**", more)); }

std::string post(const std::string& path, const std::string& schema) {
  return fmt::format("allow POST \"{}\" {{ schema = \"{}.json\" }}\n", path, schema);
}

std::string secret(const std::string& name, const std::string& lifetime = "1min",
                   const std::string& form = R"(header = "A: {}")") {
  return fmt::format("secret {} {{ purpose = \"p\"; lifetime = {}; {} }}\n", name, lifetime, form);
}

std::string fetch(const std::string& more = "size = 1MiB", const std::string& name = "f",
                  const std::string& path = "/f") {
  return fmt::format("fetch {} {{ url = \"https://a.test{}\" because \"r\"; {} }}\n", name, path,
                     more);
}

std::string pinned(char digit) {
  return fetch("size = 1MiB; digest = \"sha256:" + std::string(64, digit) + "\"");
}

std::string never(const std::string& methods, const std::string& url) {
  return fmt::format("assert never request {} \"{}\"\n", methods, url);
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
      {network(get("/*", R"(deny GET "/")")), network(get("/*")), "GET https://a.test/?"},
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
      {secret("s") + with_s, all(), ""},
      {secret("s") + with_s, secret("s", "2min", R"(basic = "u")") + with_s,
       "presentation of secret s; lifetime of secret s"},
      {all(), all() + fetch(), "fetch f"},
      {fetch(), fetch("size = 1MiB", "f", "/g"), "fetch f"},
      {fetch(), fetch() + fetch("size = 1MiB", "g"), "fetch g"},
      {fetch(), fetch("size = 2MiB; redirects = granted"), "redirects of fetch f; size of fetch f"},
      {pinned('a'), pinned('b'), "digest of fetch f"},
      {pinned('a'), fetch(), "digest of fetch f"},
      {fetch(), pinned('a'), ""},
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
  const std::string renamed = network(get("/a", get("/a/*/**")), "m") + fetch("size = 1MiB", "g");
  CHECK(diff_policies(before, load(renamed + never("POST", "https://*/**"))).is_empty());
  CHECK(subjects(diff_policies(before, load(renamed)).widenings) ==
        "assert never request POST https://a.test/a");
  CHECK(subjects(diff_policies(load(never("GET", "https://a.test/")), load("")).widenings) ==
        "assert never request GET https://a.test/");
}

TEST_CASE("a ceiling bounds requests, fetches and secrets") {
  const std::string with_s = all("credential = s");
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
      {pinned('a'), fetch(), "digest of fetch f"},
      {pinned('a') + all(), fetch(), ""},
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

struct Sample {
  std::string method;
  Url url;
};

std::vector<Sample> samples() {
  Words paths = paths_of({"a", "b", "ab", "a%2Fb", "a;b"}, 2);
  paths.insert(paths.end(), {"/", "/a/", "/a/b/", "/a%2fb", "/a/b/a", "/;a", "/a%252Fb", "/a%5Cb"});
  std::vector<Sample> all;
  for (const char* method : {"GET", "PUT"}) {
    for (const char* host : {"a.test", "b.a.test", "c.a.test", "c.b.a.test"}) {
      for (const std::string& path : paths) {
        if (auto url = parse_url("https://" + (host + path))) all.push_back({method, *url});
      }
    }
  }
  return all;
}

std::string random_host(Dice& dice) {
  return dice.pick({"a.test", "*.a.test", "b.a.test", "*.b.a.test"});
}

std::string random_path(Dice& dice) {
  std::string path;
  for (std::size_t left = 1 + dice.below(2); left > 0; --left) {
    path += "/" + dice.pick({"a", "b", "a*", "*b", "*", "**", "**"});
  }
  return dice.below(8) == 0 ? dice.pick({"/", "/a%2Fb", "/a;b"}) : path;
}

std::string random_line(Dice& dice, const std::string& verb) {
  const std::string methods = dice.pick({"GET", "GET", "[GET, PUT]"});
  return fmt::format("{} {} \"{}\"\n", verb, methods, random_path(dice));
}

// Two policies' blocks, which have most lines in common.
std::pair<std::string, std::string> random_blocks(Dice& dice) {
  std::pair<std::string, std::string> texts;
  for (const char* name : {"m", "n"}) {
    const auto [first, second] =
        dice.similar(2, [&] { return random_line(dice, dice.pick({"allow", "deny"})); });
    const std::string host = random_host(dice);
    const std::string common = random_line(dice, "allow");
    const auto response = [&] { return dice.pick({"", "", "", "response = 1kB\n"}); };
    texts.first += network(common + response() + first, name, host);
    const std::string moved = dice.below(6) == 0 ? random_host(dice) : host;
    texts.second += network(common + response() + second, name, moved);
  }
  return texts;
}

// Between the last two backticks, or the whole text.
Sample sample_in(std::string_view text) {
  if (text.ends_with('`')) text = *(split(text, '`').end() - 2);
  const auto words = split(text, ' ');
  return {std::string(words.at(0)), must(parse_url(words.at(1)))};
}

bool is_allowed(const BrokerRules& rules, const Sample& sample) {
  return judge_request(rules, sample.method, sample.url).allowed;
}

// `found` has an example that `is_bad` if any sample is, and all its examples are.
void check_against(const std::vector<Sample>& all, const Diagnostics& found, const auto& is_bad) {
  if (found.empty()) CHECK(std::ranges::none_of(all, is_bad));
  for (const Diagnostic& one : found) {
    INFO(one.message);
    REQUIRE(one.code != Code::request_undecided);
    CHECK(is_bad(sample_in(one.message)));
  }
}

TEST_CASE("assertions and overlaps agree with the broker") {
  Dice dice(1);
  const std::vector<Sample> all = samples();
  std::size_t refuted = 0;
  for (int round = 0; round < 200; ++round) {
    const std::string host = random_host(dice);
    const std::string path = random_path(dice);
    const std::string text = random_blocks(dice).first + never("GET", "https://" + (host + path));
    INFO(text);
    const Policy policy = load(text);
    const BrokerRules rules = generate_broker_rules(policy);
    // The broker refuses what both blocks allow, so each is asked alone.
    std::array alone{rules, rules};
    alone[0].networks[1].allow.clear();
    alone[1].networks[0].allow.clear();
    const Diagnostics found = check_request_assertions(policy);
    refuted += found.size();
    check_against(all, found, [&](const Sample& sample) {
      return sample.method == "GET" && host_covers(host, sample.url.host) &&
             allow_matches({path}, sample.url.path) &&
             (is_allowed(alone[0], sample) || is_allowed(alone[1], sample));
    });
    check_against(all, check_request_overlaps(policy), [&](const Sample& sample) {
      return is_allowed(alone[0], sample) && is_allowed(alone[1], sample);
    });
  }
  CHECK((refuted > 20 && refuted < 180));
}

TEST_CASE("diffs of requests agree with the broker") {
  Dice dice(2);
  const std::vector<Sample> all = samples();
  std::size_t unchanged = 0;
  std::size_t loosened = 0;
  for (int round = 0; round < 300; ++round) {
    const auto texts = random_blocks(dice);
    INFO(texts.first, " → ", texts.second);
    const Policy before = load(texts.first);
    const Policy after = load(texts.second);
    if (!check_request_overlaps(before).empty() || !check_request_overlaps(after).empty()) continue;
    const BrokerRules old = generate_broker_rules(before);
    const BrokerRules now = generate_broker_rules(after);
    const auto is_gained = [&](const Sample& sample) {
      return is_allowed(now, sample) && !is_allowed(old, sample);
    };
    const auto is_looser = [&](const Sample& sample) {
      const NetworkRule* was = judge_request(old, sample.method, sample.url).network;
      const NetworkRule* is = judge_request(now, sample.method, sample.url).network;
      return was != nullptr && is != nullptr && is->response > was->response;
    };
    CHECK(find_widenings(after, after).empty());
    Changes gains = find_widenings(before, after);
    if (std::ranges::any_of(all, is_looser)) {
      ++loosened;
      CHECK(subjects(gains).contains("response of"));
    }
    if (std::ranges::any_of(all, is_gained)) CHECK(!find_excess(after, before).empty());
    std::erase_if(gains, [](const Change& change) { return change.after.value != "allowed"; });
    if (gains.empty()) {
      ++unchanged;
      CHECK(std::ranges::none_of(all, is_gained));
    }
    for (const Change& gain : gains) {
      INFO(gain.example);
      if (gain.certain) CHECK(is_gained(sample_in(gain.example)));
    }
  }
  CHECK((unchanged > 30 && unchanged < 270));
  CHECK(loosened > 10);
}

TEST_CASE("assertions about fetches agree with the broker") {
  Dice dice(3);
  const std::vector<Sample> all = samples();
  std::size_t refuted = 0;
  for (int round = 0; round < 100; ++round) {
    const std::string path = random_path(dice);
    const std::string redirects = dice.pick({"none", "same_host", "granted"});
    const std::string text =
        network(random_line(dice, "deny")) + never("GET", "https://*" + path) +
        fetch("size = 1kB; redirects = " + redirects, "f", dice.pick({"/a", "/a/b", "/a%2Fb"}));
    INFO(text);
    const Policy policy = load(text);
    const BrokerRules rules = generate_broker_rules(policy);
    const Diagnostics found = check_request_assertions(policy);
    refuted += found.size();
    check_against(all, found, [&](const Sample& sample) {
      return allow_matches({path}, sample.url.path) &&
             judge_fetch(rules, rules.fetches.front(), sample.url).allowed;
    });
  }
  CHECK((refuted > 10 && refuted < 90));
}

}  // namespace
}  // namespace policyc
