// A `use` runs the profile's body as if it stood in the policy, with the parameters bound. One
// profile with one set of arguments is an instance, and is expanded once however often it is used:
//
//   use python.script; use team(size = 1MiB); use team(size = 1024KiB)
//
// makes one instance of `team`, because the arguments mean the same. Its rules go straight into the
// draft. Its settings are only proposals, which merge.h decides by who uses whom.
#include "compiler/check/profiles.h"

#include <algorithm>

#include "compiler/check/blocks.h"
#include "compiler/check/endings.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/expectations.h"
#include "compiler/check/parameter_types.h"
#include "compiler/check/types.h"
#include "compiler/diagnostics/suggest.h"

namespace policyc::compiler {
namespace {

using Syntax = Expression::Kind;

struct FoundProfile {
  Module* module = nullptr;
  DeclaredProfile* profile = nullptr;  // null after an error
};

FoundProfile find_profile(Checker& checker, Module& user, const Expression& name) {
  Module* module = &user;
  if (name.kind == Syntax::member) {
    module = find_import(checker, user, name.operands[0]);
  } else if (!checker.is_plain_name(name)) {
    return {};
  }
  if (module == nullptr) return {};
  if (const auto found = module->profiles.find(name.text); found != module->profiles.end()) {
    return {module, found->second.definition != nullptr ? &found->second : nullptr};
  }
  if (module->has_lost_names) return {};
  std::string hint = "declare it with `profile NAME { … }`, or write `use MODULE.NAME`";
  const auto import = user.imports.find(name.text);
  const bool is_module = module == &user && import != user.imports.end() && import->second.module;
  const auto offered = names_in((is_module ? import->second.module : module)->profiles);
  if ((is_module || module != &user) && !offered.empty()) {
    hint = fmt::format("name one of its profiles, such as `{}.{}`",
                       is_module ? name.text : name.operands[0].text, std::ranges::min(offered));
  }
  checker.report({Code::unknown_name, name.span,
                  fmt::format("there is no profile `{}`", checker.quote(name.span)),
                  did_you_mean(name.text, names_in(module->profiles), hint)});
  return {};
}

// A value of the wrong type becomes unknown, so that it is reported once.
Value typed(Checker& checker, const Scope& scope, const Expression& expression,
            const Parameter& parameter) {
  const Value value = evaluate(checker, scope, expression);
  return has_parameter_type(checker, scope, value, parameter.type) ? value : Value{};
}

// The profile's scope with its defaults. Other parameters are unknown.
Scope default_scope(Checker& checker, Module& module, const Statement& profile) {
  Scope scope{&module};
  for (const Parameter& parameter : profile.parameters) {
    if (!checker.spend(8, parameter.name.span)) break;
    Value value;
    if (is_free(checker, parameter.name) && check_parameter_type(checker, parameter.type) &&
        parameter.default_value) {
      value = typed(checker, {&module}, *parameter.default_value, parameter);
    }
    const auto [earlier, is_new] =
        scope.parameters.try_emplace(parameter.name.text, parameter.name.span, value);
    if (is_new) continue;
    checker.report({Code::duplicate_name,
                    parameter.name.span,
                    fmt::format("`{}` is declared twice", checker.quote(parameter.name.span)),
                    "rename or remove one of them",
                    {{earlier->second.first, "it is first declared here"}}});
  }
  return scope;
}

Diagnostic describe_stray_argument(const Checker& checker, const Expression& argument,
                                   const ByName<const Parameter*>& parameters) {
  if (argument.kind != Syntax::labelled) {
    return {Code::profile_argument, argument.span, "a profile's arguments are given by name",
            fmt::format("write `NAME = {}`", checker.quote(argument.span))};
  }
  if (parameters.contains(argument.text)) {
    return {Code::profile_argument, argument.span,
            fmt::format("`{}` is given twice", argument.text), "remove one"};
  }
  return {Code::profile_argument, argument.span,
          fmt::format("the profile has no parameter `{}`", checker.quote(argument.span)),
          did_you_mean(argument.text, names_in(parameters),
                       "remove it; a setting written beside `use` overrides the profile's")};
}

Scope bind_arguments(Checker& checker, const Scope& user, const FoundProfile& found,
                     const Expression& call) {
  const Statement& profile = *found.profile->definition;
  Scope scope = default_scope(checker, *found.module, profile);
  if (checker.has_stopped()) return scope;
  ByName<const Parameter*> parameters;
  for (const Parameter& parameter : profile.parameters)
    parameters[parameter.name.text] = &parameter;

  std::set<std::string_view> given;
  bool has_strays = false;
  for (std::size_t index = 1; call.kind == Syntax::call && index < call.operands.size(); ++index) {
    const Expression& argument = call.operands[index];
    if (argument.kind == Syntax::labelled && parameters.contains(argument.text) &&
        given.insert(argument.text).second) {
      scope.parameters.at(argument.text).second =
          typed(checker, user, argument.operands[0], *parameters.at(argument.text));
    } else if (!checker.has_stopped()) {
      checker.report(describe_stray_argument(checker, argument, parameters));
      has_strays = true;
    }
  }
  for (const Parameter& parameter : profile.parameters) {
    if (has_strays || parameter.default_value || given.contains(parameter.name.text)) continue;
    checker.report({Code::profile_argument,
                    call.span,
                    fmt::format("the profile needs a value for `{}`", parameter.name.text),
                    fmt::format("add `{} = …` in parentheses after its name", parameter.name.text),
                    {{parameter.name.span, "the parameter has no default"}}});
  }
  return scope;
}

class Expander {
 public:
  Expander(Checker& checker, Draft& draft) : checker_(&checker), draft_(&draft) {}

  std::size_t expand(const Statement& definition, Scope scope) {
    const std::size_t instance = draft_->instances.size();
    draft_->instances.push_back({std::move(scope)});
    active_.push_back(&definition);
    const Site site{*checker_, *draft_, instance};
    for (const Statement& statement : *definition.body) {
      if (has_ended(*checker_, statement)) continue;
      if (!begin_statement(site, statement)) break;
      if (statement.keyword.text != "use") {
        add_to_body(site, statement);
      } else if (const auto used = use(site, statement)) {
        record_use(draft_->instances[instance], *used, statement.span);
      } else {
        draft_->has_lost_blocks = true;
      }
    }
    active_.pop_back();
    return instance;
  }

 private:
  std::optional<std::size_t> use(const Site& site, const Statement& statement) {
    const Form form{.example = "use module.profile(parameter = value)", .least_arguments = 1};
    if (!checker_->has_form(statement, form)) return std::nullopt;
    const Expression& call = statement.arguments[0];
    const Expression& name = call.kind == Syntax::call ? call.operands[0] : call;
    const FoundProfile found = find_profile(*checker_, *site.scope().module, name);
    if (found.profile == nullptr || !may_enter(*found.profile->definition, name.span)) {
      return std::nullopt;
    }
    found.profile->is_used = true;
    if (found.module->is_standard && found.module->name == "std.ceiling")
      draft_->policy.uses_standard_ceiling = true;
    Scope scope = bind_arguments(*checker_, site.scope(), found, call);

    std::pair<const DeclaredProfile*, std::string> key{found.profile, ""};
    for (const Parameter& parameter : found.profile->definition->parameters) {
      if (checker_->has_stopped()) return std::nullopt;
      const std::string identity = identity_of(scope.parameters.at(parameter.name.text).second);
      checker_->spend(identity.size() / 4, statement.span);
      key.second += identity;
    }
    if (const auto known = expanded_.find(key); known != expanded_.end()) return known->second;
    const std::size_t instance = expand(*found.profile->definition, std::move(scope));
    return expanded_[std::move(key)] = instance;
  }

  bool may_enter(const Statement& profile, Span span) {
    if (std::ranges::count(active_, &profile) > 0) {
      checker_->report({Code::definition_cycle, span,
                        fmt::format("the profile `{}` uses itself", checker_->quote(span)),
                        "remove this `use`, or move what is shared into another profile"});
      return false;
    }
    if (active_.size() > use_depth_limit) {
      checker_->report({Code::compiler_limit, span,
                        fmt::format("profiles use each other more than {} deep", use_depth_limit),
                        "merge some of them"});
      return false;
    }
    return true;
  }

  // Sharing instances would let us compile such a policy, but nobody could review it.
  void record_use(Instance& user, std::size_t used, Span span) {
    user.uses.push_back(used);
    user.unfolded_uses += draft_->instances[used].unfolded_uses;
    if (user.unfolded_uses > unfolded_use_limit) checker_->spend(step_limit + 1, span);
  }

  Checker* checker_;
  Draft* draft_;
  std::vector<const Statement*> active_;
  std::map<std::pair<const DeclaredProfile*, std::string>, std::size_t> expanded_;
};

}  // namespace

Draft expand_policy(Checker& checker, Module& module) {
  Draft draft;
  Expander(checker, draft).expand(*module.policy, {&module});
  return draft;
}

void check_remaining_profiles(Checker& checker) {
  Draft discarded;
  Expander expander(checker, discarded);
  for (Module& module : checker.modules()) {
    if (module.is_standard) continue;
    for (const Statement& statement : module.tree) {
      if (statement.keyword.text != "profile" || statement.is_broken || !statement.body) continue;
      if (statement.arguments.empty() || checker.has_stopped()) continue;
      if (module.profiles.at(statement.arguments[0].text).is_used) continue;
      expander.expand(statement, default_scope(checker, module, statement));
    }
  }
  check_expectations_alone(checker, discarded);
}

}  // namespace policyc::compiler
