#include <algorithm>

#include "compiler/analysis/query/query.h"
#include "compiler/model/question.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// Empty if the session allows it.
std::string_view step_obstacle(const SessionRule& rule, const std::vector<std::string>& words) {
  const std::string& what = words.front();
  if (what == "cell" && rule.interpreter == Interpreter::none)
    return "the session has no `interpreter`";
  if (what == "terminal" && !rule.terminal) return "the session has no `terminal`";
  if (what == "export" && rule.exports == 0)
    return "the session has no `exports` before the closing one";
  if (what == "read" && rule.download == Size{}) return "the session's `download` is zero";
  if (what != "read" && what != "export" && rule.upload == Size{})
    return "the session's `upload` is zero";
  if (what == "env" && !rule.sets_any_variable && std::ranges::count(rule.variables, words[1]) == 0)
    return "the session's `step_env` does not name it";
  if (what == "port" && std::ranges::count(rule.ports, parse_unsigned(words[1])) == 0)
    return "it is not among the session's `ports`";
  return "";
}

}  // namespace

Result<Answer> query_step(const Policy& policy, const std::vector<std::string>& words) {
  TRY(check_step_words(words));
  const std::string subject = "step " + join(words, " ");
  if (!policy.session)
    return Answer{.subject = subject, .outcome = "denied", .cause = "the policy has no sessions"};
  const std::string_view obstacle = step_obstacle(policy.session->rule, words);
  return Answer{obstacle.empty(), subject, obstacle.empty() ? "allowed" : "denied",
                policy.session->origin, std::string(obstacle)};
}

}  // namespace policyc::compiler
