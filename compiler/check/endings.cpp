#include "compiler/check/endings.h"

#include <algorithm>

namespace policyc::compiler {
namespace {

// The policy is checked once more for each.
constexpr std::size_t ending_date_limit = 16;

std::optional<Timestamp> end_of(const Word& date) {
  const auto start = parse_timestamp(date.text + "T00:00:00.000Z");
  // A bundle writes a year with four digits.
  if (!start || date.text >= "9999") return std::nullopt;
  return *start + std::chrono::days(1);
}

// An `expect` line has no keyword.
bool is_grant(const Statement& statement) {
  static constexpr std::array others{"", "assert", "deny", "kill", "hide", "verify", "require"};
  return std::ranges::count(others, statement.keyword.text) == 0;
}

}  // namespace

void add_ending(const Site& site, const Statement& statement) {
  const Word& date = *statement.until;
  const auto end = end_of(date);
  if (!end) {
    site.checker.report({Code::bad_ending, date.span, "this is not a date",
                         "write the year, month and day, as in `until 2027-03-31`"});
  } else if (!is_grant(statement)) {
    site.checker.report(
        {Code::bad_ending, date.span, "only a grant can end, and this is none", "remove `until`"});
  } else {
    Origin origin = site.checker.origin_of(statement);
    origin.span = date.span;
    site.draft.policy.endings.push_back({*end, std::move(origin)});
  }
}

bool has_ended(const Checker& checker, const Statement& statement) {
  if (!checker.as_of || !statement.until) return false;
  const auto end = end_of(*statement.until);
  return end && *end <= *checker.as_of;
}

bool loses_required_setting(const Checker& checker, const Statement& block, Block kind) {
  return checker.as_of && block.body &&
         std::ranges::any_of(*block.body, [&](const Statement& line) {
           const SettingInfo* setting = find_setting(kind, line.keyword.text);
           return setting != nullptr && setting->presence == Presence::required &&
                  has_ended(checker, line);
         });
}

void add_later_policies(Checker& checker, Policy& policy,
                        const std::function<std::optional<Policy>()>& check_again) {
  Diagnostics& errors = checker.diagnostics();
  for (const Ending& ending : policy.endings) {
    if (!errors.empty() || checker.has_stopped()) break;
    if (!policy.later.empty() && policy.later.back().from == ending.time) continue;
    if (policy.later.size() == ending_date_limit) {
      checker.report({Code::compiler_limit, ending.origin.span,
                      fmt::format("a policy's grants end on at most {} dates", ending_date_limit),
                      "let some of them end together"});
      break;
    }
    checker.as_of = ending.time;
    std::optional<Policy> left = check_again();
    if (left && errors.empty()) {
      policy.later.push_back({ending.time, std::move(*left)});
    } else if (left) {
      const Note cause{errors.front().span, "this needs it: " + errors.front().message};
      errors = {{Code::bad_ending,
                 ending.origin.span,
                 "the rest of the policy cannot stand without what ends here",
                 "give what needs it the same `until`, or an earlier one",
                 {cause}}};
    }
  }
  checker.as_of.reset();
}

}  // namespace policyc::compiler
