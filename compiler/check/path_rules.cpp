#include "compiler/check/path_rules.h"

#include "compiler/check/blocks.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/types.h"

namespace policyc::compiler {
namespace {

// read [host] PATHS [as PATH] [optional]
struct Clauses {
  bool from_host = false;
  std::size_t paths = 0;  // an index into the arguments, like the next
  std::optional<std::size_t> destination{};
  bool optional = false;
  std::size_t end = 0;
};

Clauses find_clauses(const std::vector<Expression>& words, bool is_mount) {
  Clauses clauses;
  const auto take = [&](std::string_view word) {
    const bool is_there = clauses.end < words.size() && words[clauses.end].is_name(word);
    if (is_there) ++clauses.end;
    return is_there;
  };
  clauses.from_host = is_mount && words.size() > 1 && take("host");
  clauses.paths = clauses.end++;
  if (is_mount && take("as")) clauses.destination = clauses.end++;
  clauses.optional = take("optional");
  return clauses;
}

std::optional<std::string> path_of(const Site& site, const Expression& expression,
                                   PathStyle style) {
  return as_path(site.checker, site.scope(), evaluate(site.checker, site.scope(), expression),
                 style);
}

}  // namespace

bool pay_for_rule(const Site& site, const Statement& statement) {
  const std::size_t reason_size = statement.reason ? statement.reason->text.size() : 0;
  return site.checker.spend(32 + reason_size / 16, statement.span);
}

void add_path_rule(const Site& site, const Statement& statement, PathRuleKind kind) {
  const bool is_mount = kind == PathRuleKind::read || kind == PathRuleKind::execute;
  const Clauses clauses = find_clauses(statement.arguments, is_mount);
  const std::string example =
      is_mount ? fmt::format("{0} \"/path\"` or `{0} host \"/source\" as \"/path\" optional",
                             statement.keyword.text)
               : fmt::format("{} \"/path\"", statement.keyword.text);
  if (!site.checker.has_form(statement, {.example = example, .least_arguments = clauses.end}))
    return;

  const Value paths = evaluate(site.checker, site.scope(), statement.arguments[clauses.paths]);
  std::optional<std::string> destination;
  if (clauses.destination) {
    destination = path_of(site, statement.arguments[*clauses.destination], PathStyle::absolute);
    if (paths.items().size() != 1) {
      report_mismatch(site.checker, site.scope(), paths, "one path before `as`",
                      "write a rule for each path");
    }
  }
  for (const Value& item : paths.items()) {
    if (!pay_for_rule(site, statement)) return;
    const auto path = as_path(site.checker, site.scope(), item, PathStyle::absolute);
    if (!path) continue;
    site.draft.policy.paths.push_back({.kind = kind,
                                       .path = destination.value_or(*path),
                                       .source = kind == PathRuleKind::hide ? "" : *path,
                                       .from_host = clauses.from_host,
                                       .optional = clauses.optional,
                                       .origin = site.checker.origin_of(statement)});
  }
}

void add_link(const Site& site, const Statement& statement) {
  const auto& words = statement.arguments;
  const bool has_target = words.size() > 1 && words[1].is_name("to");
  const Form form{.example = "link \"/path\" to \"target\"",
                  .least_arguments = has_target ? 3 : words.size() + 1};
  if (!site.checker.has_form(statement, form) || !pay_for_rule(site, statement)) return;
  const auto path = path_of(site, words[0], PathStyle::absolute);
  const auto target = path_of(site, words[2], PathStyle::link_target);
  if (!path || !target) return;
  site.draft.policy.paths.push_back({.kind = PathRuleKind::link,
                                     .path = *path,
                                     .source = *target,
                                     .origin = site.checker.origin_of(statement)});
}

void add_scratch(const Site& site, const Statement& statement) {
  const Form form{
      .example = "scratch \"/path\" { size = 64MiB }", .least_arguments = 1, .allows_body = true};
  if (!site.checker.has_form(statement, form) || !pay_for_rule(site, statement)) return;
  // The body of a scratch folder with a bad path is still checked, under a name of its own.
  const Expression& written = statement.arguments[0];
  add_block(
      site, statement, Block::scratch,
      path_of(site, written, PathStyle::absolute).value_or(std::to_string(written.span.begin)));
}

}  // namespace policyc::compiler
