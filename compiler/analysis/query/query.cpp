#include "compiler/analysis/query/query.h"

#include <algorithm>

#include "compiler/analysis/request_search.h"
#include "compiler/backend/bundle.h"
#include "compiler/model/evaluate.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"
#include "runtime/rules/network/address_kinds.h"
#include "runtime/rules/network/decision.h"
#include "runtime/rules/network/streams.h"
#include "runtime/rules/packages/requests.h"
#include "runtime/rules/patterns/pattern.h"
#include "runtime/rules/syscalls/describe.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

std::string outcome_of(Action action) {
  if (action.effect == Effect::kill) return "denied, and kills the job";
  if (action.effect == Effect::deny)
    return fmt::format("denied with {}", error_name(action.error_number));
  return action.effect == Effect::log ? "allowed, and logged" : "allowed";
}

// A verdict names its line as a bundle does.
Origin origin_at(const Policy& policy, const std::string& location) {
  for (const NetworkBlock& network : policy.networks) {
    if (network.protocol.value == Protocol::tcp && network.origin.location == location)
      return network.protocol.origin;
    for (const auto* lines : {&network.allow, &network.deny}) {
      for (const RequestLine& line : *lines) {
        if (line.origin.location == location) return line.origin;
      }
    }
  }
  for (const FetchBlock& fetch : policy.fetches) {
    if (fetch.origin.location == location) return fetch.origin;
  }
  return {};
}

// The broker knows no "*", so a ceiling's blocks for every host are given the request's. They keep
// their `deny` lines, and give way to a block that names the host and allows the method and path.
BrokerRules with_any_host_named(BrokerRules rules, const std::string& method, const Url& url) {
  const auto allows = [&](const RequestRule& line) {
    return std::ranges::count(line.methods, method) > 0 && allow_matches(line.paths, url.path);
  };
  const bool is_taken = std::ranges::any_of(rules.networks, [&](const NetworkRule& network) {
    return network.host != any_host && host_covers(network.host, url.host) &&
           network.protocol == url.protocol && network.port == url.port &&
           std::ranges::any_of(network.allow, allows);
  });
  for (NetworkRule& network : rules.networks) {
    if (network.host != any_host) continue;
    network.host = url.host;
    if (is_taken) network.allow.clear();
  }
  return rules;
}

// Only a ceiling has a stream to a wildcard. It gives way to a block that names the host.
RequestVerdict judge_stream_of_any_host(BrokerRules& rules, const Url& url) {
  const Url stream{Protocol::tcp, url.host, url.port, "/"};
  for (NetworkRule& network : rules.networks) {
    if (judge_stream(rules, stream).allowed) break;
    if (network.protocol == Protocol::tcp && covers_host(network.host, url.host))
      network.host = url.host;
  }
  return judge_stream(rules, stream);
}

// One way in which a request might be sent: by the job, inside a stream, or for a fetch.
struct Route {
  RequestVerdict verdict;
  const std::vector<std::string>* addresses;
  std::string outcome;
};

std::vector<Route> routes_allowing(const BrokerRules& rules, const RequestVerdict& of_job,
                                   const std::string& method, const Url& url) {
  std::vector<Route> routes;
  if (of_job.allowed) {
    const bool has_schema = std::ranges::any_of(
        of_job.allows, [](const auto* rule) { return rule->schema.has_value(); });
    std::string outcome = has_schema ? "allowed, if its body satisfies the schema" : "allowed";
    if (!of_job.network->packages.empty())
      outcome = fmt::format("allowed, on the terms of packages `{}`", of_job.network->packages);
    routes.push_back({of_job, &of_job.network->addresses, std::move(outcome)});
  }
  for (const FetchRule& fetch : rules.fetches) {
    const RequestVerdict verdict = judge_fetch(rules, fetch, url);
    if (method != "GET" || !verdict.allowed || verdict.network != nullptr) continue;
    routes.push_back(
        {verdict, &fetch.addresses,
         fmt::format("allowed only {} the fetch `{}`, before the job starts",
                     fetch.url == to_string(url) ? "as" : "as a redirect of", fetch.name)});
  }
  return routes;
}

// `refusal` explains it if there is no route.
Result<Answer> answer_for(const Policy& policy, std::string subject, const Url& url,
                          const std::optional<Address>& resolved, const std::vector<Route>& routes,
                          const RequestVerdict& refusal) {
  if (const auto own = parse_address(url.host);
      own && resolved && unmapped(*own) != unmapped(*resolved))
    return fail("the URL's host is an address, and `--address` is another");
  Answer answer{false, std::move(subject), "denied"};
  if (resolved) answer.subject += " at " + to_string(*resolved);
  if (routes.empty()) {
    answer.rule = origin_at(policy, refusal.rule);
    if (!answer.rule.is_written()) answer.cause = refusal.explanation;
    if (!refusal.allowed_by.empty()) answer.advice = "it needs: " + refusal.allowed_by;
  }
  for (const Route& route : routes) {
    const auto judged = resolved ? judge_address(*route.addresses, *resolved) : Result<>{};
    if (judged)
      return Answer{true, answer.subject, route.outcome, origin_at(policy, route.verdict.rule)};
    if (answer.cause.empty()) answer.cause = judged.error().message;
  }
  return answer;
}

Result<std::optional<Address>> parse_resolved(const std::optional<std::string>& address) {
  if (!address) return std::nullopt;
  return TRY(within("--address", parse_address(*address)));
}

}  // namespace

Answer query_syscall(const Policy& policy, Architecture architecture, const SyscallData& call) {
  const Decision decision = evaluate(policy.syscalls, architecture, call);
  Answer answer{lets_through(decision.action.effect),
                describe_call(architecture, call.number, call.arguments),
                outcome_of(decision.action)};
  switch (decision.cause) {
    case DecisionCause::rule:
      answer.rule = decision.rule->origin;
      break;
    case DecisionCause::by_default:
      answer.rule = policy.syscalls.default_action.origin;
      answer.cause = "no rule matches, so the default decides";
      break;
    case DecisionCause::unknown_number:
      answer.cause = "no syscall has this number";
      break;
    case DecisionCause::foreign_entry:
      answer.cause = "it is an x32 number";
      break;
  }
  return answer;
}

Result<Answer> query_request(const Policy& policy, const std::string& method,
                             const std::string& url, const std::optional<std::string>& address) {
  const auto resolved = TRY(parse_resolved(address));
  if (url.starts_with("tcp://")) return fail("ask about a stream with `tcp HOST:PORT`");
  const std::string subject = shortened(method + " " + url, 300);
  const auto parsed = parse_url(with_http_scheme(url));
  if (!parsed) return Answer{false, subject, "denied", {}, parsed.error().message};
  BrokerRules rules = with_any_host_named(generate_broker_rules(policy), method, *parsed);
  RequestVerdict of_job = judge_request(rules, method, *parsed);
  if (of_job.allowed && !of_job.network->packages.empty()) {
    if (const auto wanted = judge_package_request(rules, *of_job.network, method, *parsed); !wanted)
      of_job = {.explanation = wanted.error().message};
  }
  std::vector<Route> routes = routes_allowing(rules, of_job, method, *parsed);
  if (const auto stream = judge_stream_of_any_host(rules, *parsed); stream.allowed) {
    routes.insert(routes.begin(), {stream, &stream.network->addresses,
                                   "allowed inside a TCP stream, which the broker does not read"});
  }
  return answer_for(policy, subject, *parsed, resolved, routes, of_job);
}

Result<Answer> query_stream(const Policy& policy, const std::string& place,
                            const std::optional<std::string>& address) {
  const auto resolved = TRY(parse_resolved(address));
  const Url url = TRY(parse_stream_url(place.starts_with("tcp://") ? place.substr(6) : place));
  BrokerRules rules = generate_broker_rules(policy);
  const RequestVerdict verdict = judge_stream_of_any_host(rules, url);
  std::vector<Route> routes;
  if (verdict.allowed) routes.push_back({verdict, &verdict.network->addresses, "allowed"});
  return answer_for(policy, "tcp " + authority_of(url), url, resolved, routes, verdict);
}

Answer query_run(const Policy& policy, const JobFiles& files,
                 const std::vector<std::string>& command) {
  Answer answer{false, "run " + shortened(shell_words(command), 300), "denied"};
  const ProcessRules rules = process_rules_of(policy.process);
  const std::vector<std::string> paths = paths_named_by(command.front(), rules);
  answer.cause = paths.empty() ? "the policy sets no PATH" : "no `run` rule names this program";
  for (const std::string& path : paths) {
    for (const RunRule& rule : policy.process.run) {
      if (!pattern_matches(rule.value, path)) continue;
      answer.rule = rule.origin;
      if (!rule.allowed().allows(std::span(command).subspan(1))) {
        answer.cause = "no `run` rule allows these arguments";
      } else if (!rule.allowed().allows_all() && !names_program_plainly(command.front())) {
        answer.cause = "a rule with `arguments` takes no program's name with `..` or a leading `-`";
      } else if (!query_path(policy, files, Access::execute, path).allowed) {
        answer.cause = "no `execute` rule covers " + path;
      } else {
        return {true, answer.subject, "allowed", rule.origin};
      }
    }
  }
  return answer;
}

std::string answer_text(const Answer& answer, const Sources& sources) {
  std::string text = printable(answer.subject) + ": " + answer.outcome + "\n";
  if (!answer.cause.empty()) text += "  " + printable(answer.cause) + "\n";
  if (!answer.advice.empty()) text += "  " + printable(answer.advice) + "\n";
  if (!answer.rule.is_written()) return text;
  const std::string_view line = trim(sources.text(sources.whole_line(answer.rule.span)));
  return text + "  " + printable(answer.rule.location + ": " + shortened(line, 200)) + "\n";
}

}  // namespace policyc::compiler
