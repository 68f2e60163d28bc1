#include "compiler/analysis/query/query.h"
#include "compiler/backend/bundle.h"
#include "runtime/base/text.h"
#include "runtime/rules/packages/names.h"

namespace policyc::compiler {
namespace {

std::string conditions_of(const PackageRule& rule) {
  std::vector<std::string> conditions;
  if (!rule.lockfiles.empty()) conditions.emplace_back("is in the lockfile");
  if (rule.min_age > Duration{})
    conditions.push_back("is at least " + to_string(rule.min_age) + " old");
  if (rule.severity == AdvisorySeverity::none) conditions.emplace_back("has no advisory");
  if (rule.severity > AdvisorySeverity::none && rule.severity < AdvisorySeverity::any)
    conditions.push_back(fmt::format("has no advisory worse than {}", to_string(rule.severity)));
  return conditions.empty() ? "" : ", if it " + join(conditions, " and ");
}

}  // namespace

Result<Answer> query_package(const Policy& policy, const std::string& purl) {
  const PackageId package = TRY(parse_purl(purl));
  const BrokerRules rules = generate_broker_rules(policy);
  Answer answer{
      .subject = "package " + purl_of(package),
      .outcome = "denied",
      .cause = fmt::format("no `packages` block is for {}", to_string(package.ecosystem))};
  for (const PackageRule& rule : rules.packages) {
    if (rule.ecosystem != package.ecosystem) continue;
    const auto judged = judge_package_name(rule, package.name);
    if (!judged) {
      answer.cause = judged.error().message;
      continue;
    }
    const auto block = std::ranges::find(policy.networks, rule.registry, &NetworkBlock::name);
    return Answer{true, answer.subject, "allowed" + conditions_of(rule), block->origin};
  }
  if (!rules.fetches.empty() || std::ranges::count(rules.networks, "", &NetworkRule::packages) > 0)
    answer.advice = "a `network` or `fetch` block may still reach its file; ask about that request";
  return answer;
}

}  // namespace policyc::compiler
