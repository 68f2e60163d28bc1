#include "compiler/check/assertions.h"

#include <utility>
#include "compiler/check/evaluate.h"
#include "compiler/check/network.h"
#include "compiler/check/network_types.h"
#include "compiler/check/setting_assertions.h"
#include "compiler/check/syscall_rules.h"
#include "compiler/check/types.h"
#include "compiler/diagnostics/suggest.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

// Each is a search of its own.
constexpr std::size_t guard_limit = 100;

void report_malformed(const Site& site, Span span, std::string message, std::string hint) {
  site.checker.report({Code::malformed_statement, span, std::move(message), std::move(hint)});
}

void assert_network(const Site& site, const Statement& statement) {
  if (!site.checker.has_form(statement, {.example = "assert never network", .least_arguments = 2}))
    return;
  site.draft.policy.assertions.never_network.push_back(site.checker.origin_of(statement));
}

void assert_secret(const Site& site, const Statement& statement) {
  const bool has_names = statement.arguments.size() > 2;
  const Form form{.example = "assert never secret` or `assert never secret [name, name]",
                  .least_arguments = has_names ? 3U : 2U};
  if (!site.checker.has_form(statement, form)) return;
  SecretAssertion assertion{{}, site.checker.origin_of(statement)};
  if (has_names) {
    const Value names = evaluate(site.checker, site.scope(), statement.arguments[2]);
    if (names.items().empty()) {
      site.checker.report({Code::empty_assertion, statement.arguments[2].span,
                           "this assertion names no secret, so it proves nothing",
                           "name a secret, or leave the list out to cover them all"});
    }
    for (const Value& item : names.items()) {
      if (!site.checker.spend(4, statement.span)) return;
      if (auto name = as_secret_name(site.checker, site.scope(), item))
        assertion.names.push_back(std::move(*name));
    }
  }
  site.draft.policy.assertions.secrets.push_back(std::move(assertion));
}

// A folder stands for all that is beneath it anyway.
void drop_wildcards(const Site& site, PathAssertion& assertion, Span span) {
  for (std::string& pattern : assertion.patterns) {
    if (base_name(pattern) == "**") pattern = parent_path(pattern);
    if (!has_wildcard(pattern)) continue;
    site.checker.report({Code::bad_path, span, "`always` cannot take this wildcard",
                         "name one file or folder; a folder includes everything beneath it"});
  }
}

void assert_syscall(const Site& site, const Statement& statement) {
  const Form form{.example = "assert never syscall [name, name] if condition",
                  .least_arguments = 3,
                  .allows_condition = true};
  if (!site.checker.has_form(statement, form)) return;
  const bool always = statement.arguments[0].is_name("always");
  CallSet calls = check_calls(site, statement.arguments[2], statement.condition, Sense::refuses);
  // `always` is about the calls that it names, and no other spellings.
  for (const Architecture architecture : all_architectures) {
    for (CallMatch& call : calls[architecture]) {
      if (always) call = {call.number, call.as_written()};
    }
  }
  site.draft.policy.assertions.syscalls.push_back(
      {always, std::move(calls), site.checker.origin_of(statement)});
}

template <Access Kind>
void assert_path(const Site& site, const Statement& statement) {
  const std::string example =
      fmt::format("assert never {} \"/path/**\"", statement.arguments[1].text);
  if (!site.checker.has_form(statement, {.example = example, .least_arguments = 3})) return;
  PathAssertion assertion{Kind, {}, site.checker.origin_of(statement)};
  const Value patterns = evaluate(site.checker, site.scope(), statement.arguments[2]);
  if (patterns.items().empty()) {
    site.checker.report({Code::empty_assertion, statement.arguments[2].span,
                         "this assertion names no path, so it proves nothing",
                         "name a path, or remove the assertion"});
  }
  for (const Value& item : patterns.items()) {
    if (!site.checker.spend(4, statement.span)) return;
    if (auto pattern = as_path(site.checker, site.scope(), item, PathStyle::absolute_pattern)) {
      assertion.patterns.push_back(std::move(*pattern));
    }
  }
  Assertions& all = site.draft.policy.assertions;
  const bool always = statement.arguments[0].is_name("always");
  if (always) drop_wildcards(site, assertion, statement.arguments[2].span);
  (always ? all.always_paths : all.paths).push_back(std::move(assertion));
}

struct Subject {
  std::string_view name;
  void (*add)(const Site&, const Statement&);
  bool takes_always = false;
};

constexpr Subject subjects[] = {
    {"network", assert_network},
    {"secret", assert_secret},
    {"syscall", assert_syscall, true},
    {"read", assert_path<Access::read>, true},
    {"write", assert_path<Access::write>, true},
    {"execute", assert_path<Access::execute>, true},
    {"request", assert_request},
    {"tcp", assert_stream},
};

void add_claim(const Site& site, const Statement& statement) {
  const auto& words = statement.arguments;
  if (statement.is_bound) {
    assert_setting(site, statement);
    return;
  }
  if (words.size() < 2 || !(words[0].is_name("never") || words[0].is_name("always"))) {
    report_malformed(site, words.empty() ? statement.span : words[0].span,
                     "an assertion is `never …`, `always …` or a fact about a setting",
                     "write it as `assert never network` or `assert limits.memory <= 1GiB`");
    return;
  }
  std::vector<std::string_view> names;
  for (const auto& [name, add, takes_always] : subjects) {
    names.push_back(name);
    if (!words[1].is_name(name)) continue;
    if (words[0].is_name("always") && !takes_always) {
      report_malformed(site, words[0].span, "`always` applies only to syscalls and paths",
                       "write `never`");
    } else {
      add(site, statement);
    }
    return;
  }
  report_malformed(
      site, words[1].span,
      fmt::format("nothing can be asserted of `{}`", site.checker.quote(words[1].span)),
      did_you_mean(words[1].text, names,
                   "write network, secret, request, tcp, syscall, read, write or execute"));
}

Assertions claim_of(const Site& site, const Statement& statement) {
  Assertions& all = site.draft.policy.assertions;
  Assertions others = std::exchange(all, {});
  add_claim(site, statement);
  return std::exchange(all, std::move(others));
}

// A guard is read as the `assert never` that would rule it out.
void add_guarded(const Site& site, const Statement& statement) {
  Span span = statement.guard.front().span;
  span.end = statement.guard.back().span.end;
  if (site.draft.policy.assertions.guarded.size() == guard_limit) {
    site.checker.report({Code::compiler_limit, span,
                         fmt::format("a policy has at most {} assertions with `if`", guard_limit),
                         "join their conditions with lists"});
    return;
  }
  Statement never{.span = span, .keyword = {"if", span}, .arguments = statement.guard};
  never.arguments.insert(never.arguments.begin(), {Expression::Kind::name, span, "never"});
  GuardedAssertion guarded{claim_of(site, statement), claim_of(site, never),
                           site.checker.quote(span), site.checker.origin_of(statement)};
  site.draft.policy.assertions.guarded.push_back(std::move(guarded));
}

}  // namespace

void add_assertion(const Site& site, const Statement& statement) {
  if (statement.is_broken) return;
  (statement.guard.empty() ? add_claim : add_guarded)(site, statement);
}

}  // namespace policyc::compiler
