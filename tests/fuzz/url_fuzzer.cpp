#include <tuple>

#include "runtime/base/text.h"
#include "runtime/rules/network/address.h"
#include "runtime/rules/network/decision.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

void require_sound_verdicts(const Url& url, const std::string& pattern) {
  const RequestRule rule{.methods = {"GET"}, .paths = {pattern}};
  BrokerRules rules{.networks = {{.host = url.host, .protocol = url.protocol, .port = url.port}}};
  rules.networks[0].allow = {rule};
  required(check_destinations(rules), "what was parsed is in normal form");
  const RequestVerdict verdict = judge_request(rules, "GET", url);
  const std::string text = verdict.explanation + verdict.allowed_by;
  require(verdict.allowed == text.empty(), "a refusal, and only that, is explained");
  require(printable(text) == text && text.size() < 1024, "an explanation is printable and short");
  rules.networks[0].deny = {rule};
  require(!judge_request(rules, "GET", url).allowed, "a deny matches whatever an allow does");
}

}  // namespace

// The input is a URL, a line break, and a location, a pattern or a range.
void fuzz(std::string_view input) {
  const auto lines = split(input, '\n');
  const auto write = [](const auto& value) { return to_string(value); };
  const auto read_url = [](std::string_view text) { return parse_url(text); };
  const std::string_view other = lines.back();

  if (require_round_trip(other, parse_address_range, write)) {
    const std::vector ranges{std::string(other)};
    const auto beyond = address_beyond(ranges, {});
    require(!beyond || (judge_address(ranges, *beyond) && !judge_address({}, *beyond)),
            "an address beyond a bound is granted, and the bound refuses it");
  }
  std::ignore = require_round_trip(other, parse_host_pattern, std::identity{});
  const auto pattern = require_round_trip(other, parse_path_pattern, std::identity{});
  const auto url = require_round_trip(lines.front(), read_url, write);
  if (!url) return;
  if (const auto next = resolve_location(*url, other))
    require(parse_url(to_string(*next)) == *next, "a location leads to a URL in normal form");
  require_sound_verdicts(*url, pattern.value_or("/**"));
}

}  // namespace policyc
