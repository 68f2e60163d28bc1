#include "compiler/testing/coverage.h"

#include <algorithm>

#include "compiler/review/diff.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// The file's own text is the first that was loaded.
constexpr SourceId own_source{1};

// Rules, `use` and `expect` lines, and the blocks that have names. Settings and assertions are
// none.
void collect_rules(const std::vector<Statement>& body, std::vector<const Statement*>& rules) {
  for (const Statement& statement : body) {
    const std::string& keyword = statement.keyword.text;
    const bool is_rule = keyword.empty() || (!statement.arguments.empty() && !statement.value &&
                                             keyword != "assert" && keyword != "require");
    if (is_rule) rules.push_back(&statement);
    if (statement.body) collect_rules(*statement.body, rules);
  }
}

// Every other line keeps its number.
std::string without(std::string text, const Statement& rule) {
  const std::uint32_t end = std::max(
      {rule.span.end, rule.reason.value_or(Word{}).span.end, rule.until.value_or(Word{}).span.end});
  std::replace_if(
      text.begin() + rule.span.begin, text.begin() + end, [](char byte) { return byte != '\n'; },
      ' ');
  return text;
}

// A job must not read, run or reach what its policy keeps from it, only to see if it notices.
bool reaches_more(const Policy& policy, const Policy& changed) {
  static constexpr std::array harmless{"limits",         "scratch",   "outputs",   "approval",
                                       "postconditions", "verifiers", "assertions"};
  return std::ranges::any_of(find_widenings(policy, changed), [](const Change& change) {
    return std::ranges::count(harmless, change.domain) == 0;
  });
}

}  // namespace

std::vector<UncoveredRule> find_uncovered(const TestedPolicy& tested, const CoverageTests& tests,
                                          const std::vector<Ceiling>& ceilings) {
  const Sources& sources = tested.loaded().sources;
  const std::string text(sources.text(own_source));
  Diagnostics none;
  const SyntaxTree tree = parse_policy_text(text, own_source, none).value_or(SyntaxTree{});
  std::vector<const Statement*> rules;
  for (const Statement& statement : tree) {
    if (statement.body && statement.keyword.text != "test") collect_rules(*statement.body, rules);
  }
  std::vector<UncoveredRule> uncovered;
  for (const Statement* rule : rules) {
    const auto reader = [&](const WantedFile& wanted) -> Result<std::string> {
      if (wanted.name == base_name(tested.path())) return without(text, *rule);
      return tested.reader()(wanted);
    };
    const auto changed = TestedPolicy::load(tested.path(), reader, ceilings);
    if (!changed || !(*changed)->loaded().policy || !tests.pass_questions(**changed)) continue;
    const bool is_unsafe = tests.pass_jobs && reaches_more(tested.policy(), (*changed)->policy());
    if (tests.pass_jobs && !is_unsafe && !tests.pass_jobs(**changed)) continue;
    uncovered.push_back({place_of(rule->span, sources),
                         shortened(printable(on_one_line(sources.text(rule->span))), 100),
                         is_unsafe});
  }
  return uncovered;
}

}  // namespace policyc::compiler
