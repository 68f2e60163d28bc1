#include "compiler/check/checker.h"

#include <algorithm>
#include <cctype>

#include "compiler/syntax/parse.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t name_length_limit = 64;

struct Flaw {
  Span span;
  std::string_view complaint;
};

std::optional<Flaw> find_flaw(const Statement& statement, const Form& form) {
  const Span keyword = statement.keyword.span;
  if (!form.allows_final && statement.is_final)
    return Flaw{statement.span, "cannot be `final`; the settings of a policy or profile can"};
  if (form.needs_value && !statement.value) return Flaw{statement.span, "needs `=` and a value"};
  if (!form.needs_value && statement.value) return Flaw{keyword, "takes no `=`"};
  if (statement.arguments.size() < form.least_arguments) return Flaw{keyword, "is incomplete"};
  if (statement.arguments.size() > form.most_arguments) {
    return Flaw{statement.arguments[form.most_arguments].span, "does not take this"};
  }
  if (form.needs_body && !statement.body) return Flaw{keyword, "needs a block in braces"};
  if (!form.allows_body && statement.body) return Flaw{keyword, "takes no block"};
  if (!form.allows_condition && statement.condition) {
    return Flaw{statement.condition->span, "takes no `if`"};
  }
  if (!form.allows_refusal && statement.refusal) {
    return Flaw{statement.refusal->span, "takes no `with`"};
  }
  if (!form.allows_reason && statement.reason) {
    return Flaw{statement.reason->span, "takes no `because`; rules and settings do"};
  }
  return std::nullopt;
}

}  // namespace

Checker::Checker(LoadedPolicy& result, const FileReader& reader, std::string folder)
    : result_(&result), reader_(&reader), folder_(std::move(folder)) {}

Checker Checker::for_verifier() const {
  Checker checker(*result_, *reader_, folder_);
  checker.is_of_verifier = true;
  checker.as_of = as_of;
  return checker;
}

void Checker::report(Diagnostic diagnostic) {
  if (has_stopped() || !reported_.emplace(diagnostic.span, diagnostic.code).second) return;
  diagnostics().push_back(std::move(diagnostic));
}

void Checker::report_unread(const Error& error, Code code, Span span, std::string hint) {
  report(refusal_at(span, error).value_or(Diagnostic{code, span, error.message, std::move(hint)}));
}

void Checker::report_unsupported(Span span, std::string_view what, std::string hint) {
  report({Code::unsupported, span, fmt::format("this release of policyc cannot enforce {}", what),
          std::move(hint)});
}

bool Checker::spend(std::uint64_t steps, Span span) {
  if (steps_ + steps > step_limit) {
    report({Code::expansion_limit, span, "the policy grows too large as it is expanded here",
            "look for lists or profiles that repeat each other, level upon level"});
  }
  steps_ += steps;
  return !has_stopped();
}

bool Checker::has_stopped() const {
  return steps_ > step_limit || diagnostics().size() >= error_count_limit;
}

bool Checker::is_worth_reporting(Span name) const {
  const auto earlier = reported_.lower_bound({name, Code{}});
  if (earlier != reported_.end() && earlier->first == name) return false;
  return !has_stopped() && !module_of(name.source).has_lost_names;
}

bool Checker::has_form(const Statement& statement, const Form& form) {
  if (statement.is_broken) return false;
  const auto flaw = find_flaw(statement, form);
  if (flaw) {
    report({Code::malformed_statement, flaw->span,
            fmt::format("`{}` {}", quote(statement.keyword.span), flaw->complaint),
            fmt::format("write it as `{}`", form.example)});
  }
  return !flaw;
}

bool Checker::is_plain_name(const Expression& name) {
  if (name.kind == Expression::Kind::name && name.text.size() <= name_length_limit) return true;
  if (name.kind == Expression::Kind::broken) return false;
  if (name.kind == Expression::Kind::string && !name.text.empty() &&
      name.text.size() <= name_length_limit) {
    std::string bare = name.text;
    std::ranges::replace_if(bare, [](unsigned char byte) { return std::isalnum(byte) == 0; }, '_');
    if (bare[0] <= '9') bare.insert(bare.begin(), '_');
    report({Code::malformed_statement, name.span, "a name takes no quotes",
            fmt::format("write `{}`", bare)});
    return false;
  }
  report(
      {Code::malformed_statement, name.span, "expected a name",
       fmt::format("write at most {} letters, digits and `_`, without quotes", name_length_limit)});
  return false;
}

Origin Checker::origin_of(const Statement& statement) const {
  return {
      statement.span,
      fmt::format("{}:{}", module_of(statement.span.source).name, sources().line(statement.span)),
      statement.reason ? statement.reason->text : ""};
}

std::string Checker::quote(Span span) const {
  return shortened(on_one_line(sources().text(span).substr(0, 400)), 60);
}

Module& Checker::add_module(std::string name, std::string_view shown_name, std::string_view text) {
  Module& module = modules_.emplace_back(Module{.name = std::move(name)});
  module.source = sources().add(shown_name, text);
  by_source_[module.source] = &module;
  return module;
}

Result<std::string> Checker::read(const std::string& name, Size limit,
                                  std::vector<std::string> frozen_by) const {
  return (*reader_)(
      {name, folder_ == "." ? name : join_path(folder_, name), limit, std::move(frozen_by)});
}

std::string Checker::shown_name(const std::string& name) const {
  return normalise_path(join_path(folder_, name));
}

}  // namespace policyc::compiler
