#include "compiler/check/request_rules.h"

#include "compiler/check/blocks.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/network_types.h"
#include "compiler/check/path_rules.h"

namespace policyc::compiler {
namespace {

// Sorted, and each once.
std::vector<std::string> words_in(const Site& site, const Value& listed, const Expression& list,
                                  TextCheck* as_type) {
  std::set<std::string> words;
  for (const Value& item : listed.items()) {
    if (!site.checker.spend(4, list.span)) break;
    if (auto word = as_type(site.checker, site.scope(), item)) words.insert(std::move(*word));
  }
  return {words.begin(), words.end()};
}

std::vector<std::string> words_of(const Site& site, const Expression& list, TextCheck* as_type) {
  return words_in(site, evaluate(site.checker, site.scope(), list), list, as_type);
}

void check_not_empty(const Site& site, const Value& listed, const Expression& list,
                     std::string_view what) {
  if (listed.kind != Value::Kind::list || !listed.items().empty()) return;
  site.checker.report({Code::empty_assertion, list.span,
                       fmt::format("this assertion names no {}, so it proves nothing", what),
                       fmt::format("name a {}, or remove the assertion", what)});
}

}  // namespace

void add_request_rule(const Site& site, const Statement& statement, Effect effect) {
  const std::string example = fmt::format("{} [GET, POST] \"/path/**\"", statement.keyword.text);
  const Form form{.example = example, .least_arguments = 2, .allows_body = effect == Effect::allow};
  if (!site.checker.has_form(statement, form) || !pay_for_rule(site, statement)) return;
  auto& rules = site.draft.requests[std::string(site.block_name)];
  RequestDraft rule{{.methods = words_of(site, statement.arguments[0], as_method),
                     .paths = words_of(site, statement.arguments[1], as_request_path),
                     .origin = site.checker.origin_of(statement)}};
  if (effect == Effect::allow) {
    // Rules never merge, so each body has a name of its own.
    rule.allow_block = std::to_string(site.draft.blocks.size());
    add_block(site, statement, Block::allow, *rule.allow_block);
  }
  // An empty list, such as a parameter's default, makes a rule about nothing.
  if (!rule.line.methods.empty() && !rule.line.paths.empty()) rules.push_back(std::move(rule));
}

void assert_request(const Site& site, const Statement& statement) {
  const Form form{.example = "assert never request POST \"https://*.example.com/**\"",
                  .least_arguments = 4};
  if (!site.checker.has_form(statement, form)) return;
  const Value methods = evaluate(site.checker, site.scope(), statement.arguments[2]);
  RequestAssertion assertion{.methods = words_in(site, methods, statement.arguments[2], as_method),
                             .origin = site.checker.origin_of(statement)};
  const Value urls = evaluate(site.checker, site.scope(), statement.arguments[3]);
  check_not_empty(site, methods, statement.arguments[2], "method");
  check_not_empty(site, urls, statement.arguments[3], "URL");
  for (const Value& item : urls.items()) {
    if (auto url = as_url_pattern(site.checker, site.scope(), item))
      assertion.urls.push_back(std::move(*url));
  }
  site.draft.policy.assertions.requests.push_back(std::move(assertion));
}

}  // namespace policyc::compiler
