#include "compiler/check/blocks.h"

#include <algorithm>

#include "compiler/check/assertions.h"
#include "compiler/check/endings.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/merge.h"
#include "compiler/check/network.h"
#include "compiler/check/numbers.h"
#include "compiler/check/packages.h"
#include "compiler/check/path_rules.h"
#include "compiler/check/process.h"
#include "compiler/check/questions.h"
#include "compiler/check/setting_values.h"
#include "compiler/check/syscall_rules.h"
#include "compiler/check/types.h"
#include "compiler/check/vocabulary.h"
#include "compiler/diagnostics/suggest.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::uint64_t steps_per_statement = 16;

template <Block Kind>
void add_plain_block(const Site& site, const Statement& statement) {
  const std::string example = fmt::format("{} {{ … }}", to_string(Kind));
  if (site.checker.has_form(statement,
                            {.example = example, .needs_body = true, .allows_reason = false})) {
    add_block(site, statement, Kind, "");
  }
}

template <Block Kind>
void add_named_block(const Site& site, const Statement& statement) {
  if (Kind == Block::network && statement.value &&
      (statement.value->text == "none" || statement.value->text == "false")) {
    site.checker.report({Code::malformed_statement, statement.span, "`network` takes no `=`",
                         "remove it: a job has no network unless a `network` block grants it"});
    return;
  }
  const std::string example = fmt::format("{} NAME {{ … }}", to_string(Kind));
  if (!site.checker.has_form(statement,
                             {.example = example, .least_arguments = 1, .needs_body = true}) ||
      !site.checker.is_plain_name(statement.arguments[0])) {
    site.draft.has_lost_blocks = true;
    return;
  }
  const Expression& name = statement.arguments[0];
  if ((Kind == Block::input || Kind == Block::fetch) && name.text == "outputs") {
    site.checker.report({Code::reserved_name, name.span,
                         fmt::format("{} cannot be called `outputs`",
                                     Kind == Block::input ? "an input" : "a fetch"),
                         "choose another name"});
  }
  add_block(site, statement, Kind, name.text);
}

// Unlike the other plain blocks it is a grant, so it may have a reason and an end.
void add_session(const Site& site, const Statement& statement) {
  if (site.checker.has_form(statement, {.example = "session { … }", .needs_body = true}))
    add_block(site, statement, Block::session, "");
}

void add_expect(const Site& site, const Statement& statement) {
  const Form form{.example = "expect { … }", .needs_body = true, .allows_reason = false};
  if (!site.checker.has_form(statement, form)) return;
  for (const Statement& line : *statement.body) {
    if (line.is_broken || !begin_statement(site, line)) continue;
    site.draft.expectations.push_back({&line, &site.scope()});
  }
}

// Docker's megabytes, Kubernetes' thousandths of a core, or minutes: the setting tells which.
std::optional<Diagnostic> explain_lone_m(const SettingInfo& setting, const Expression& value) {
  if (value.kind != Expression::Kind::number || !value.text.ends_with('m')) return std::nullopt;
  const std::string_view digits =
      trim(std::string_view(value.text).substr(0, value.text.size() - 1));
  const auto amount = parse_number(digits, value.span);
  if (!amount || !amount->is_number()) return std::nullopt;
  std::string hint;
  if (setting.type == SettingType::size) hint = fmt::format("write `{0}MiB` or `{0}MB`", digits);
  if (setting.type == SettingType::duration) hint = fmt::format("write `{}min`", digits);
  if (setting.type == SettingType::cores && amount->kind == Value::Kind::integer) {
    hint = fmt::format("write the number of cores, `{}`",
                       quantity_text(setting, static_cast<std::uint64_t>(amount->number)));
  }
  if (hint.empty()) return std::nullopt;
  return Diagnostic{Code::unit_ambiguous, value.span,
                    "`m` means minutes, megabytes or thousandths, depending on the tool",
                    std::move(hint)};
}

void propose_value(const Site& site, BlockDraft& block, const Statement& statement,
                   const SettingInfo& setting, const std::string& key, const Expression& value) {
  if (auto error = explain_lone_m(setting, value)) site.checker.report(std::move(*error));
  const Value given = evaluate(site.checker, site.scope(), value);
  // Where a profile passes a parameter on, the line that chose the value is the argument's.
  const Span chosen = given.span;
  const bool is_elsewhere =
      chosen.source != SourceId::none &&
      (chosen.source != statement.span.source || chosen.end <= statement.span.begin ||
       chosen.begin >= statement.span.end);
  Origin origin = site.checker.origin_of(statement);
  if (is_elsewhere)
    origin = {chosen, site.checker.origin_of(Statement{.span = chosen}).location,
              std::move(origin.reason)};
  propose(site, block, key,
          {check_setting(site.checker, site.scope(), setting, given), std::move(origin),
           statement.is_final});
}

void add_variable(const Site& site, const Statement& statement) {
  std::string example = "env NAME = \"value\"";
  if (statement.arguments.size() == 1 && statement.arguments[0].kind == Expression::Kind::string) {
    const std::string pair = shortened(statement.arguments[0].text, 60);
    if (const std::size_t sign = pair.find('='); sign != std::string::npos) {
      example = fmt::format("env {} = \"{}\"", pair.substr(0, sign), pair.substr(sign + 1));
    }
  }
  const Form form{
      .example = example, .least_arguments = 1, .needs_value = true, .allows_final = true};
  if (!site.checker.has_form(statement, form) ||
      !site.checker.is_plain_name(statement.arguments[0])) {
    return;
  }
  propose_value(site, site.draft.blocks[{Block::process, ""}], statement,
                *find_setting(Block::process, "env"), "env " + statement.arguments[0].text,
                *statement.value);
}

template <Block Kind>
void add_requirement(const Site& site, const Statement& statement) {
  if (!site.checker.has_form(
          statement,
          {.example = "require 2 reviewer", .least_arguments = 2, .allows_final = true}) ||
      !site.checker.is_plain_name(statement.arguments[1])) {
    return;
  }
  propose_value(site, site.draft.blocks[{Kind, ""}], statement, *find_setting(Kind, "require"),
                "require " + statement.arguments[1].text, statement.arguments[0]);
}

void add_test_input(const Site& site, const Statement& statement) {
  const Form form{.example = "input NAME = \"path\"", .least_arguments = 1, .needs_value = true};
  if (!site.checker.has_form(statement, form) ||
      !site.checker.is_plain_name(statement.arguments[0])) {
    return;
  }
  propose_value(site, site.draft.blocks[{Block::test, ""}], statement,
                *find_setting(Block::test, "input"), "input " + statement.arguments[0].text,
                *statement.value);
}

// Every statement that is not of the form `name = value`.
struct Rule {
  Block block;
  std::string_view keyword;
  void (*add)(const Site&, const Statement&);
};

constexpr Rule rules[] = {
    {Block::policy, "process", add_plain_block<Block::process>},
    {Block::policy, "filesystem", add_plain_block<Block::filesystem>},
    {Block::policy, "syscalls", add_plain_block<Block::syscalls>},
    {Block::policy, "limits", add_plain_block<Block::limits>},
    {Block::policy, "approval", add_plain_block<Block::approval>},
    {Block::policy, "session", add_session},
    {Block::policy, "input", add_named_block<Block::input>},
    {Block::policy, "output", add_named_block<Block::output>},
    {Block::policy, "expect", add_expect},
    {Block::policy, "assert", add_assertion},
    {Block::policy, "network", add_named_block<Block::network>},
    {Block::policy, "secret", add_named_block<Block::secret>},
    {Block::policy, "fetch", add_named_block<Block::fetch>},
    {Block::policy, "packages", add_named_block<Block::packages>},
    {Block::policy, "layer", add_named_block<Block::layer>},
    {Block::policy, "verify", add_named_block<Block::verify>},
    {Block::process, "run", add_run},
    {Block::process, "env", add_variable},
    {Block::filesystem, "read", add_path_rule<PathRuleKind::read>},
    {Block::filesystem, "execute", add_path_rule<PathRuleKind::execute>},
    {Block::filesystem, "hide", add_path_rule<PathRuleKind::hide>},
    {Block::filesystem, "device", add_path_rule<PathRuleKind::device>},
    {Block::filesystem, "link", add_link},
    {Block::filesystem, "scratch", add_scratch},
    {Block::syscalls, "allow", add_syscall_rule<Effect::allow>},
    {Block::syscalls, "deny", add_syscall_rule<Effect::deny>},
    {Block::syscalls, "kill", add_syscall_rule<Effect::kill>},
    {Block::network, "allow", add_request_rule<Effect::allow>},
    {Block::network, "deny", add_request_rule<Effect::deny>},
    {Block::approval, "require", add_requirement<Block::approval>},
    {Block::session, "require", add_requirement<Block::session>},
    {Block::test, "allowed", add_question},
    {Block::test, "denied", add_question},
    {Block::test, "input", add_test_input},
};

std::vector<std::string_view> keywords_of(Block block) {
  std::vector<std::string_view> keywords;
  if (block == Block::policy) keywords.emplace_back("use");
  if (block == Block::packages)
    keywords.assign(settings_passed_on.begin(), settings_passed_on.end());
  for (const Rule& rule : rules) {
    if (rule.block == block) keywords.push_back(rule.keyword);
  }
  for (const SettingInfo& setting : all_settings()) {
    if (setting.block == block && setting.presence != Presence::keyed) {
      keywords.push_back(setting.name);
    }
  }
  return keywords;
}

std::string hint_for_keyword(Block block, const std::string& keyword) {
  if (keyword == "const" || keyword == "import" || keyword == "profile" || keyword == "language" ||
      keyword == "test") {
    return "move it to the top of the file, outside all braces";
  }
  if (block == Block::filesystem && keyword == "write") {
    return "a job never writes to the host: use `scratch \"/path\"`, or declare an `output`";
  }
  if (block == Block::test && (keyword == "allow" || keyword == "deny"))
    return "a test grants nothing: write `allowed` or `denied`";
  if (auto hint = hint_for_foreign_word(keyword, block)) return std::move(*hint);
  std::vector<std::string> homes;
  for (int index = 0; index <= static_cast<int>(Block::session); ++index) {
    const auto home = static_cast<Block>(index);
    if (std::ranges::count(keywords_of(home), keyword) > 0) homes.emplace_back(to_string(home));
  }
  const auto keywords = keywords_of(block);
  return did_you_mean(
      keyword, keywords,
      homes.empty() ? fmt::format("write one of {}", join({keywords.begin(), keywords.end()}, ", "))
                    : fmt::format("it belongs directly in `{}`", join(homes, "` or `")));
}

void add_setting(const Site& site, BlockDraft& block, const Statement& statement,
                 const SettingInfo& setting) {
  const std::string key(setting.name);
  const std::string example =
      key + " = " +
      (statement.arguments.size() == 1 ? site.checker.quote(statement.arguments[0].span) : "value");
  // The blocks of rules and tests never merge, so nothing could overrule their settings.
  const bool merges =
      setting.block != Block::run && setting.block != Block::allow && setting.block != Block::test;
  if (site.checker.has_form(statement,
                            {.example = example, .needs_value = true, .allows_final = merges})) {
    propose_value(site, block, statement, setting, key, *statement.value);
  } else {
    propose(site, block, key, {std::nullopt, site.checker.origin_of(statement)});
  }
}

// False if it is unknown what the statement was meant to be.
bool add_statement(const Site& site, Block kind, BlockDraft& block, const Statement& statement) {
  const std::string& keyword = statement.keyword.text;
  for (const Rule& rule : rules) {
    if (rule.block != kind || rule.keyword != keyword) continue;
    rule.add(site, statement);
    return true;
  }
  const bool is_passed_on =
      kind == Block::packages && std::ranges::count(settings_passed_on, keyword) > 0;
  if (const SettingInfo* setting = find_setting(is_passed_on ? Block::network : kind, keyword)) {
    add_setting(site, block, statement, *setting);
    return true;
  }
  if (statement.is_broken) return false;
  site.checker.report({Code::unknown_setting, statement.keyword.span,
                       fmt::format("`{}` has no setting or rule `{}`", to_string(kind),
                                   site.checker.quote(statement.keyword.span)),
                       hint_for_keyword(kind, keyword)});
  return false;
}

}  // namespace

bool begin_statement(const Site& site, const Statement& statement) {
  const std::size_t reason_size = statement.reason ? statement.reason->text.size() : 0;
  if (!site.checker.spend(steps_per_statement + reason_size / 16, statement.span)) return false;
  if (statement.reason && site.draft.stated_reasons.insert(statement.span).second &&
      check_text(site.checker, statement.reason->text, statement.reason->span)) {
    Origin origin = site.checker.origin_of(statement);
    site.draft.policy.reasons.push_back({std::move(origin.location),
                                         on_one_line(site.checker.sources().text(statement.span)),
                                         std::move(origin.reason)});
    if (statement.until) add_ending(site, statement);
  }
  return true;
}

void add_to_body(const Site& site, const Statement& statement) {
  BlockDraft& block = site.draft.blocks[{Block::policy, ""}];
  if (add_statement(site, Block::policy, block, statement)) return;
  // A misspelt block may have been an output, and a misspelt setting the purpose.
  (statement.value ? block.has_lost_settings : site.draft.has_lost_blocks) = true;
}

void add_block(const Site& site, const Statement& statement, Block block, const std::string& name) {
  if (loses_required_setting(site.checker, statement, block)) return;
  BlockDraft& merged = site.draft.blocks[{block, name}];
  if (!merged.origin.is_written() || (statement.reason && merged.origin.reason.empty())) {
    merged.origin = site.checker.origin_of(statement);
    if (!statement.arguments.empty()) merged.origin.span.end = statement.arguments.back().span.end;
  }
  if (!statement.body) return;
  const Site inside{site.checker, site.draft, site.instance, name};
  for (const Statement& inner : *statement.body) {
    if (has_ended(site.checker, inner)) continue;
    if (!begin_statement(site, inner)) return;
    merged.has_lost_settings |= !add_statement(inside, block, merged, inner);
  }
}

}  // namespace policyc::compiler
