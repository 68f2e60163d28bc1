// Random policies and requests in many spellings, judged by the broker's own decision.
#include <algorithm>

#include "compiler/analysis/request_checks.h"
#include "compiler/analysis/request_spellings.h"
#include "compiler/backend/bundle.h"
#include "runtime/rules/network/address.h"
#include "runtime/rules/network/decision.h"
#include "runtime/rules/network/url_path.h"
#include "runtime/rules/patterns/pattern.h"
#include "tests/unit/compiler/review/request_texts.h"

namespace policyc::compiler {
namespace {

struct Sample {
  std::string method;
  Url url;
};

std::vector<Sample> samples() {
  Words paths = paths_of({"a", "b", "ab", "a%2Fb", "a;b"}, 2);
  paths.insert(paths.end(), {"/", "/a/", "/a/b/", "/a%2fb", "/a/b/a", "/;a", "/a/;b", "/a%252Fb",
                             "/a%5Cb", "/b%2Fa", "/%2561", "/b%2Fa;b", "/a%3Bb", "/a?q", "/b?%72"});
  std::vector<Sample> all;
  for (const char* method : {"GET", "PUT"}) {
    for (const char* host : {"a.test", "b.a.test", "c.a.test", "c.b.a.test"}) {
      for (const std::string& path : paths) {
        all.push_back({method, must(parse_url("https://" + (host + path)))});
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
    path += "/" + dice.pick({"a", "b", "a*", "*b", "*", "*", "**"});
  }
  return dice.below(8) == 0 ? dice.pick({"/a%2Fb", "/a;b", "/a%5C*", "/a;*"}) : path;
}

std::string random_line(Dice& dice, const std::string& verb) {
  const std::string methods = dice.pick({"GET", "GET", "[GET, PUT]"});
  const std::string path = dice.below(20) == 0 ? "/" : random_path(dice);
  const std::string body =
      dice.pick({"", "", "{ schema = \"a.json\" }", "{ schema = \"b.json\" }"});
  return fmt::format("{} {} \"{}\" {}\n", verb, methods, path, verb == "allow" ? body : "");
}

// One of these on each side, and mostly the same.
std::pair<std::string, std::string> mostly_same(Dice& dice, const Words& choices) {
  const std::string first = dice.pick(choices);
  return {first, dice.below(10) == 0 ? dice.pick(choices) : first};
}

// Two policies' blocks, which have most lines in common.
std::pair<std::string, std::string> random_blocks(Dice& dice) {
  static const std::vector<Words> settings{
      {"", "response = 1kB\n"},
      {"", "query = [\"q\"]\n", "query = any\n"},
      {"", "redirects = same_host\n", "redirects = granted\n"},
      {"", "credential = s\n"},
      {"", "addresses = [\"10.0.0.0/8\", \"169.254.0.0/16\"] because \"r\"\n",
       "addresses = [\"169.254.169.254\"] because \"r\"\n"}};
  std::pair<std::string, std::string> texts{secret("s"), secret("s")};
  for (const char* name : {"m", "n"}) {
    auto [first, second] =
        dice.similar(2, [&] { return random_line(dice, dice.pick({"allow", "deny"})); });
    for (const Words& choices : settings) {
      const auto [old, now] = mostly_same(dice, choices);
      first += old;
      second += now;
    }
    const std::string host = random_host(dice);
    const std::string common = random_line(dice, "allow");
    texts.first += network(common + first, name, host);
    texts.second += network(common + second, name, dice.below(8) == 0 ? random_host(dice) : host);
  }
  return texts;
}

std::pair<std::string, std::string> random_fetches(Dice& dice) {
  const auto [old_path, path] = mostly_same(dice, {"/a", "/a/b", "/a%2Fb"});
  const auto [old_name, name] = mostly_same(dice, {"f", "g"});
  const auto [old_way, way] = mostly_same(dice, {"none", "same_host", "granted"});
  return {fetch("size = 1kB; redirects = " + old_way, old_name, old_path),
          fetch("size = 1kB; redirects = " + way, name, path)};
}

// The first text in backticks that names a URL, or the whole text.
Sample sample_in(std::string_view text) {
  const auto parts = split(text, '`');
  const auto words = split(
      *std::ranges::find_if(parts, [](std::string_view part) { return part.contains("://"); }),
      ' ');
  return {std::string(words.at(0)), must(parse_url(words.at(1)))};
}

bool is_allowed(const BrokerRules& rules, const Sample& sample) {
  return judge_request(rules, sample.method, sample.url).allowed;
}

bool is_fetched(const BrokerRules& rules, const Sample& sample) {
  return sample.method == "GET" && judge_fetch(rules, rules.fetches.at(0), sample.url).allowed;
}

// `found` has an example that `is_bad` if any sample is, and all its examples are. It gives how
// many are undecided.
std::size_t check_against(const std::vector<Sample>& all, const Diagnostics& found,
                          const auto& is_bad) {
  if (found.empty()) CHECK(std::ranges::none_of(all, is_bad));
  for (const Diagnostic& one : found) {
    INFO(one.message);
    if (one.code != Code::request_undecided) CHECK(is_bad(sample_in(one.message)));
  }
  return static_cast<std::size_t>(
      std::ranges::count(found, Code::request_undecided, &Diagnostic::code));
}

bool keeps_schemas(const RequestVerdict& was, const RequestVerdict& is) {
  return std::ranges::all_of(was.allows, [&](const RequestRule* rule) {
    return !rule->schema || std::ranges::count(is.allows, rule->schema, &RequestRule::schema) > 0;
  });
}

// What the broker grants for this request under `now`, and not under `old`.
std::string gain_of(const BrokerRules& old, const BrokerRules& now, const Sample& sample,
                    bool is_ceiling) {
  const RequestVerdict was = judge_request(old, sample.method, sample.url);
  const RequestVerdict is = judge_request(now, sample.method, sample.url);
  // A ceiling may permit a fetch by a `network` block.
  if (is_fetched(now, sample) && !is_fetched(old, sample) && !(is_ceiling && was.allowed))
    return "fetch";
  if (!is.allowed) return "";
  if (!was.allowed) return "request";
  if (!keeps_schemas(was, is)) return "schema";
  for (const char* text : {"8.8.8.8", "10.0.0.1", "::ffff:10.0.0.1", "169.254.169.254"}) {
    const Address address = must(parse_address(text));
    if (judge_address(is.network->addresses, address) &&
        !judge_address(was.network->addresses, address))
      return "addresses";
  }
  const std::string& credential = is.network->credential;
  if (credential != was.network->credential && !(is_ceiling && credential.empty()))
    return "credential";
  // The rest may be defaults, which do not bind under a ceiling.
  if (is_ceiling) return "";
  if (is.network->response > was.network->response) return "response";
  for (const char* place : {"/a", "https://b.a.test/a"}) {
    const Url to = must(resolve_location(sample.url, place));
    if (judge_redirect(now, *is.network, sample.url, "GET", to).allowed &&
        !judge_redirect(old, *was.network, sample.url, "GET", to).allowed)
      return "redirect";
  }
  return "";
}

TEST_CASE("the readings of a pattern hold every reading of every path that it matches") {
  Dice dice(4);
  const Words pieces{"a", "b", "/", "/", ";", "%2F", "%5C", "%25", "2F", "61", "%3B", "%C3"};
  std::size_t tried = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string pattern = "/";
    std::string path = "/";
    for (std::size_t left = 1 + dice.below(5); left > 0; --left) {
      const std::string piece =
          dice.below(3) == 0 ? dice.pick({"*", "*", "/**/"}) : dice.pick(pieces);
      pattern += piece;
      if (!has_wildcard(piece)) path += piece;
      if (piece == "/**/") path += "/";
      for (std::size_t more = has_wildcard(piece) ? dice.below(3) : 0; more > 0; --more)
        path += dice.pick(pieces);
    }
    const auto allow = parse_path_pattern(pattern);
    if (!allow || !normalise_url_path(path) || !allow_matches({*allow}, path)) continue;
    ++tried;
    INFO(*allow, " ", path);
    const Patterns held = readings_of(*allow);
    for (const std::string& reading : must(path_readings(path, Parameters::may_be_dropped))) {
      CHECK(std::ranges::any_of(held, [&](const std::string& each) {
        return pattern_matches(bytes_of_reading(each), reading);
      }));
    }
  }
  CHECK(tried > 2000);
}

TEST_CASE("assertions and overlaps agree with the broker") {
  Dice dice(1);
  const std::vector<Sample> all = samples();
  std::size_t refuted = 0;
  std::size_t undecided = 0;
  for (int round = 0; round < 300; ++round) {
    const std::string host = random_host(dice);
    const std::string path = random_path(dice);
    std::string text = random_blocks(dice).first + never("GET", "https://" + (host + path));
    text += random_fetches(dice).first;
    INFO(text);
    const Policy policy = load(text);
    const BrokerRules rules = generate_broker_rules(policy);
    // The broker refuses what both blocks allow, so each is asked alone.
    std::array alone{rules, rules};
    alone[0].networks[1].allow.clear();
    alone[1].networks[0].allow.clear();
    const Diagnostics found = check_request_assertions(policy);
    refuted += found.size();
    undecided += check_against(all, found, [&](const Sample& sample) {
      return sample.method == "GET" && host_covers(host, sample.url.host) &&
             deny_matches({path}, sample.url.path) &&
             (is_allowed(alone[0], sample) || is_allowed(alone[1], sample) ||
              is_fetched(rules, sample));
    });
    undecided += check_against(all, check_request_overlaps(policy), [&](const Sample& sample) {
      return is_allowed(alone[0], sample) && is_allowed(alone[1], sample);
    });
    const std::string guard = network(fmt::format("deny GET \"{}\"", path), "guard", host);
    CHECK(check_request_assertions(load(text + guard)).empty());
  }
  CHECK((refuted > 30 && refuted < 270));
  CHECK(undecided < 15);
}

TEST_CASE("where a diff or a ceiling finds nothing, the broker grants nothing more") {
  Dice dice(2);
  const std::vector<Sample> all = samples();
  std::size_t unchanged = 0;
  std::set<std::string> kinds;
  const int rounds = std::getenv("POLICYC_SANITIZE") != nullptr ? 150 : 600;
  for (int round = 0; round < rounds; ++round) {
    const auto blocks = random_blocks(dice);
    const auto fetches = random_fetches(dice);
    INFO(blocks.first, fetches.first, " → ", blocks.second, fetches.second);
    const Policy before = load(blocks.first + fetches.first);
    const Policy after = load(blocks.second + fetches.second);
    if (!check_request_overlaps(before).empty() || !check_request_overlaps(after).empty()) continue;
    const BrokerRules old = generate_broker_rules(before);
    const BrokerRules now = generate_broker_rules(after);
    CHECK(diff_policies(after, after).is_empty());
    CHECK(find_excess(after, after).empty());
    const Changes widenings = find_widenings(before, after);
    const bool is_within = find_excess(after, before).empty();
    if (widenings.empty()) ++unchanged;
    for (const Sample& sample : all) {
      const std::string gain = gain_of(old, now, sample, false);
      if (gain.empty()) continue;
      kinds.insert(gain);
      INFO(gain, ": ", sample.method, " ", to_string(sample.url));
      REQUIRE(!widenings.empty());
      if (is_within) REQUIRE(gain_of(old, now, sample, true).empty());
      // A term that was loosened is named, whatever else widens.
      if (gain != "request" && gain != "fetch" && gain != "redirect")
        REQUIRE(subjects(widenings).contains(gain + " of"));
    }
    for (const Change& change : widenings) {
      const bool is_schema = change.subject.starts_with("schema");
      if (!change.certain || (change.query.empty() && !is_schema)) continue;
      INFO(change.example);
      CHECK(!gain_of(old, now, sample_in(change.example), false).empty());
    }
  }
  CHECK(unchanged > rounds / 12);
  CHECK(kinds == std::set<std::string>{"addresses", "credential", "fetch", "redirect", "request",
                                       "response", "schema"});
}

}  // namespace
}  // namespace policyc::compiler
