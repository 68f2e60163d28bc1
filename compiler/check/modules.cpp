// Loading goes depth first: a file is parsed, and each `import` is loaded where it stands. Each
// file is loaded once, so two files that import `std.base` share one module. Only names are
// collected here. `const big = 1GiB` records `big` and its expression, and nothing is evaluated
// until all is loaded.
#include "compiler/check/modules.h"

#include <algorithm>
#include <cerrno>
#include <map>

#include "compiler/check/numbers.h"
#include "compiler/check/types.h"
#include "compiler/check/vocabulary.h"
#include "compiler/diagnostics/suggest.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Syntax = Expression::Kind;

constexpr int language_version = 1;

Diagnostic too_large(Span span, std::string_view what) {
  return {Code::compiler_limit, span,
          fmt::format("{} is larger than {}", what, to_string(policy_size_limit)),
          "check that it is a policy; a long one can be split with `import`"};
}

// "team", for "./team.policy".
std::string_view stem_of(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path.substr(0, path.find('.'));
}

// Every policy imports the same few standard modules, and parsing them is a third of its check.
// Spans name their source, so a tree serves again only under the same id.
std::optional<SyntaxTree> parse_standard(const std::string& name, std::string_view text,
                                         SourceId source, Diagnostics& diagnostics) {
  thread_local std::map<std::string, std::pair<SourceId, SyntaxTree>> latest;
  const auto known = latest.find(name);
  if (known != latest.end() && known->second.first == source) return known->second.second;
  auto tree = parse_policy_text(text, source, diagnostics);
  if (tree && diagnostics.empty()) latest[name] = {source, *tree};
  return tree;
}

class Loader {
 public:
  explicit Loader(Checker& checker) : checker_(&checker) {}

  Module* load(const std::string& name, std::string_view shown_name, std::string_view saved,
               bool is_standard) {
    Module& module = checker_->add_module(name, shown_name, with_plain_line_ends(saved));
    module.is_standard = is_standard;
    total_.bytes += saved.size();
    const std::size_t known_errors = checker_->diagnostics().size();
    const std::string_view text = checker_->sources().text(module.source);
    auto tree = is_standard ? parse_standard(name, text, module.source, checker_->diagnostics())
                            : parse_policy_text(text, module.source, checker_->diagnostics());
    if (!tree || !is_known_language(*tree, known_errors)) return loaded_[{is_standard, name}];
    module.tree = std::move(*tree);
    importers_.push_back(&module);
    for (const Statement& statement : module.tree) {
      if (!checker_->has_stopped()) declare(module, statement);
    }
    importers_.pop_back();
    return loaded_[{is_standard, name}] = &module;
  }

 private:
  // Nothing else that we could say of a newer file would be worth reading.
  bool is_known_language(const SyntaxTree& tree, std::size_t known_errors) {
    for (const Statement& statement : tree) {
      if (statement.keyword.text != "language") continue;
      if (!checker_->has_form(
              statement, {.example = "language 1", .least_arguments = 1, .allows_reason = false})) {
        continue;
      }
      const Expression& written = statement.arguments[0];
      const Value version = written.kind == Syntax::number
                                ? parse_number(written.text, written.span).value_or(Value{})
                                : Value{};
      if (version.kind != Value::Kind::integer || version.number == 0) {
        checker_->report({Code::language_version, written.span,
                          "the language's version is a whole number from 1", "write `language 1`"});
      } else if (version.number > language_version) {
        checker_->diagnostics().resize(known_errors);
        checker_->report({Code::language_version, written.span,
                          fmt::format("this file needs language {}, and this policyc knows only {}",
                                      version.number, language_version),
                          "upgrade policyc"});
        return false;
      }
    }
    return true;
  }

  void declare(Module& module, const Statement& statement) {
    const std::string& keyword = statement.keyword.text;
    if (keyword == "import") {
      declare_import(module, statement);
    } else if (keyword == "const") {
      declare_constant(module, statement);
    } else if (keyword == "profile") {
      declare_profile(module, statement);
    } else if (keyword == "policy") {
      declare_policy(module, statement);
    } else if (keyword == "test") {
      declare_test(module, statement);
    } else if (keyword != "language") {
      module.has_lost_names = true;
      if (!statement.is_broken) report_stray_statement(statement);
    }
  }

  void report_stray_statement(const Statement& statement) {
    const std::vector<std::string_view> keywords{"language", "import", "const",
                                                 "profile",  "policy", "test"};
    checker_->report(
        {Code::unknown_setting, statement.keyword.span,
         fmt::format("`{}` cannot stand at the top of a file",
                     checker_->quote(statement.keyword.span)),
         did_you_mean(
             statement.keyword.text, keywords,
             hint_for_foreign_word(statement.keyword.text, std::nullopt)
                 .value_or("put settings and blocks inside `policy NAME { … }`; a file also holds "
                           "`import`, `const` and `profile`"))});
  }

  template <typename Entry>
  void add_name(ByName<Entry>& names, std::string_view name, Entry entry) {
    const Span span = entry.name;
    const auto [earlier, is_new] = names.emplace(name, std::move(entry));
    if (is_new) return;
    checker_->report({Code::duplicate_name,
                      span,
                      fmt::format("`{}` is declared twice", shortened(name, 60)),
                      "rename or remove one of them",
                      {{earlier->second.name, "it is first declared here"}}});
  }

  void declare_constant(Module& module, const Statement& statement) {
    const bool is_whole = checker_->has_form(statement, {.example = "const NAME = value",
                                                         .least_arguments = 1,
                                                         .needs_value = true,
                                                         .allows_reason = false});
    if (statement.arguments.empty()) return;
    const Expression& name = statement.arguments[0];
    if (is_whole &&
        !(checker_->is_plain_name(name) && is_free(*checker_, {name.text, name.span}))) {
      return;
    }
    add_name(module.constants, name.text,
             Constant{name.span, is_whole ? &*statement.value : nullptr});
  }

  void declare_profile(Module& module, const Statement& statement) {
    const bool is_whole = checker_->has_form(statement, {.example = "profile NAME { … }",
                                                         .least_arguments = 1,
                                                         .needs_body = true,
                                                         .allows_reason = false});
    if (statement.arguments.empty()) return;
    const Expression& name = statement.arguments[0];
    add_name(module.profiles, name.text,
             DeclaredProfile{name.span, is_whole ? &statement : nullptr});
  }

  void declare_policy(Module& module, const Statement& statement) {
    const Form form{.example = "policy NAME { … }",
                    .least_arguments = 1,
                    .needs_body = true,
                    .allows_reason = false};
    if (!checker_->has_form(statement, form)) return;
    const Expression& name = statement.arguments[0];
    if (module.policy != nullptr) {
      checker_->report({Code::duplicate_name,
                        name.span,
                        "a file holds at most one policy",
                        "move this one to a file of its own",
                        {{module.policy->arguments[0].span, "the first policy is here"}}});
      return;
    }
    if (checker_->is_plain_name(name)) module.policy = &statement;
  }

  void declare_test(Module& module, const Statement& statement) {
    const Form form{.example = "test NAME { … }",
                    .least_arguments = 1,
                    .needs_body = true,
                    .allows_reason = false};
    if (checker_->has_form(statement, form) && checker_->is_plain_name(statement.arguments[0]))
      module.tests.push_back(&statement);
  }

  void declare_import(Module& module, const Statement& statement) {
    const auto& words = statement.arguments;
    const bool is_renamed = words.size() > 1 && words[1].is_name("as");
    const Form form{.example = "import std.NAME` or `import \"./file.policy\" as NAME",
                    .least_arguments = is_renamed ? 3U : 1U,
                    .allows_reason = false};
    if (!checker_->has_form(statement, form) ||
        (is_renamed && !checker_->is_plain_name(words[2]))) {
      module.has_lost_imports = true;
      return;
    }
    const Expression& target = words[0];
    Module* imported =
        target.kind == Syntax::string ? import_file(module, target) : import_standard(target);
    module.has_lost_imports |= imported == nullptr;
    const Expression& name = words.back();
    add_name(module.imports, stem_of(name.text), Import{name.span, imported});
  }

  Module* import_standard(const Expression& target) {
    if (target.kind == Syntax::broken) return nullptr;
    const bool is_standard = target.kind == Syntax::member && target.operands[0].is_name("std");
    std::vector<std::string> names;
    for (const auto& [name, text] : standard_modules()) {
      names.push_back(fmt::format("std.{}", name));
      if (!is_standard || name != target.text) continue;
      if (const auto known = find_loaded(true, names.back(), target.span)) return *known;
      return load(names.back(), names.back(), text, true);
    }
    checker_->report({Code::import_failed, target.span,
                      fmt::format("there is no module `{}`", checker_->quote(target.span)),
                      did_you_mean("std." + target.text, names,
                                   fmt::format("import one of {}, or a file's path in quotes",
                                               join(names, ", ")))});
    return nullptr;
  }

  Module* import_file(const Module& importer, const Expression& target) {
    const auto name = resolve_file_name(*checker_, target.text, target.span, importer.source);
    if (!name) return nullptr;
    if (const auto known = find_loaded(false, *name, target.span)) return *known;
    if (checker_->modules().size() >= module_limit || total_ > modules_size_limit) {
      checker_->report({Code::compiler_limit, target.span,
                        fmt::format("the imports pass the limit of {} files or {}", module_limit,
                                    to_string(modules_size_limit)),
                        "import fewer files"});
      return nullptr;
    }
    const auto text = checker_->read(*name, policy_size_limit);
    if (text) return load(*name, checker_->shown_name(*name), *text, false);
    if (text.error().system_code == EFBIG) {
      checker_->report(too_large(target.span, "the imported file"));
    } else {
      checker_->report_unread(text.error(), Code::import_failed, target.span,
                              "name a policy file, relative to the folder of this one");
    }
    return nullptr;
  }

  // Null for a module that failed, or that is still importing: a cycle.
  std::optional<Module*> find_loaded(bool is_standard, const std::string& name, Span span) {
    std::string cycle;
    for (const Module* importer : importers_) {
      const bool is_same = importer->is_standard == is_standard && importer->name == name;
      if (is_same || !cycle.empty()) cycle += importer->name + " imports ";
    }
    if (!cycle.empty()) {
      checker_->report({Code::import_cycle, span, "this import makes a cycle: " + cycle + name,
                        "move what the files share into one that imports neither"});
      return nullptr;
    }
    const auto known = loaded_.find({is_standard, name});
    if (known == loaded_.end()) return std::nullopt;
    return known->second;
  }

  Checker* checker_;
  std::map<std::pair<bool, std::string>, Module*> loaded_;  // by `is_standard` and name
  std::vector<const Module*> importers_;
  Size total_;
};

}  // namespace

Result<Module*> load_modules(Checker& checker, const std::string& name, const std::string& path) {
  auto text = checker.read(name, policy_size_limit);
  if (text) return Loader(checker).load(name, path, *text, false);
  if (text.error().system_code != EFBIG) return Failure(std::move(text.error()));
  checker.report(too_large({checker.add_module(name, path, "").source}, "this file"));
  return nullptr;
}

std::optional<std::string> resolve_file_name(Checker& checker, std::string_view written, Span span,
                                             SourceId written_in) {
  const Module& module = checker.module_of(written_in);
  if (written.empty() || written.starts_with('/') || printable(written) != written ||
      written.size() > path_length_limit || module.is_standard) {
    checker.report({Code::bad_path, span, "this is not the relative path of a file",
                    "name it relative to this file, as in \"./name\", so that the policy "
                    "means the same wherever it is checked out"});
    return std::nullopt;
  }
  return normalise_path(join_path(parent_path(module.name), written));
}

}  // namespace policyc::compiler
