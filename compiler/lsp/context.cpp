// The text before the cursor is usually half typed, so nothing here parses. The block around the
// cursor and the statement's first word choose a function, which looks at the last few words. In
// `syscalls { deny socket if family == ` they are `syscalls`, `deny` and a comparison of `family`,
// so the answer is the address families and the declared values.
#include "compiler/lsp/context.h"

#include <algorithm>
#include <set>

#include "compiler/check/modules.h"
#include "compiler/lsp/built_in.h"

namespace policyc::compiler::lsp {
namespace {

Symbols operator+(Symbols first, Symbols second) {
  std::ranges::move(second, std::back_inserter(first));
  return first;
}

// The type in a parameter's declaration, "name: [type] = …".
std::string_view type_of(const Symbol& parameter) {
  const Phrase declaration{split_pieces(parameter.detail)};
  return declaration.at(declaration.at(2) == "[" ? 3 : 2);
}

// Only the text before the place is read for its structure, so what follows may be anything.
class Context {
 public:
  Context(Library& library, std::size_t offset) : library_(&library), own_(&library.own()) {
    const std::vector<Phrase> phrases = read_outline(own_->text().at({0, offset}));
    typed_ = phrases.back();
    if (typed_.parent) place_ = phrases[*typed_.parent].at(0);
    if (place_ == "profile") place_ = "policy";
    is_final_ = typed_.at(0) == "final" && typed_.at(1) != "=";
    if (is_final_) typed_.pieces.erase(typed_.pieces.begin());
    for (auto outer = typed_.parent; outer && profile_.empty(); outer = phrases[*outer].parent) {
      if (phrases[*outer].at(0) == "profile") profile_ = phrases[*outer].at(1);
    }
  }

  Symbols symbols() {
    if (typed_.from_end(0) == ".") return members_of(typed_.from_end(1));
    if (place_ == "expect") return in_expectation();
    if (typed_.pieces.empty()) return statement_starts();
    if (typed_.from_end(0) == "because") return {};
    if (typed_.from_end(1) == "because") return clauses({"until"});
    const Piece keyword = typed_.at(0);
    if (typed_.at(1) == "=") return in_setting();
    if (place_ == "test" && is_any(keyword, {"allowed", "denied"})) return in_question();
    if (keyword == "import") return count() == 1 ? standard("std.") : after_value({"as"});
    if (keyword == "const") return in_constant();
    if (keyword == "profile") return in_profile_header();
    if (keyword == "use") return in_use();
    if (keyword == "assert") return in_assertion();
    if (place_ == "syscalls") return in_syscall_rule(1);
    if (place_ == "network") return in_request_rule(1);
    if (place_ == "filesystem") return in_path_rule();
    if (keyword == "run" && wants_value(1)) return declared_values();
    return typed_.from_end(0) == "=" ? declared_values() : Symbols();
  }

 private:
  [[nodiscard]] std::size_t count() const { return typed_.pieces.size(); }
  // `start` is how many keywords the statement begins with.
  [[nodiscard]] bool wants_value(std::size_t start) const {
    return count() == start || !ends_value(typed_.from_end(0));
  }
  [[nodiscard]] Symbols after_value(std::initializer_list<std::string_view> names) const {
    return typed_.from_end(0) == "as" ? Symbols() : clauses(names);
  }
  // The index of the last of these words, or 0.
  [[nodiscard]] std::size_t last_of(std::initializer_list<std::string_view> words) const {
    std::size_t index = count() - 1;
    while (index > 0 && !is_any(typed_.at(index), words)) --index;
    return index;
  }

  [[nodiscard]] Symbols statement_starts() const {
    const auto block = block_named(place_);
    if (!block) return keywords_in(place_);
    if (is_final_) return settings_in(*block);
    const bool merges = !profile_.empty() && block != Block::run && block != Block::allow;
    return keywords_in(place_) + settings_in(*block) +
           (merges ? keywords_in("setting") : Symbols());
  }

  Symbols standard(std::string_view prefix) {
    Symbols symbols;
    for (const StandardModule& module : standard_modules()) {
      if (const Declarations* found = library_->find(fmt::format("std.{}", module.name))) {
        symbols.push_back(found->as_module(fmt::format("{}{}", prefix, module.name)));
      }
    }
    return symbols;
  }

  // This file's constants or profiles, the imports that have any, and theirs as `import.name`.
  Symbols declared(std::string_view keyword) {
    Symbols symbols = own_->named(keyword);
    std::vector<const Declarations*> listed;
    for (const ImportLine& line : own_->imports()) {
      const Declarations* module = library_->find(line.file);
      if (module == nullptr) continue;
      symbols.push_back(module->as_module(line.alias));
      if (std::ranges::count(listed, module) > 0) continue;
      listed.push_back(module);
      Symbols members = module->named(keyword);
      if (members.empty()) symbols.pop_back();
      for (Symbol& member : members) member.name.insert(0, line.alias + ".");
      symbols = std::move(symbols) + std::move(members);
    }
    return symbols;
  }

  Symbols declared_values() { return own_->parameters_of(profile_) + declared("const"); }

  Symbols members_of(Piece owner) {
    const Piece keyword = typed_.at(0);
    if (typed_.from_end(2) == ".") return {};
    if (keyword == "import") return owner == "std" ? standard("") : Symbols();
    if (const auto block = block_named(owner); block && keyword == "assert" && count() == 3)
      return settings_in(*block);
    if (place_ == "expect" && owner == "output") return own_->named("output");
    if (place_ == "expect" && owner == "network") return keywords_in("network.");
    const Declarations* module = library_->imported_as(owner);
    if (module == nullptr) return {};
    return module->named(keyword == "use" && count() == 3 ? "profile" : "const");
  }

  Symbols in_expectation() {
    if (!wants_value(0)) return clauses({"and", "or", "in", "because"});
    return declared_values() + keywords_in("expect") + clauses({"not"}) + words_of_type("bool");
  }

  Symbols in_setting() {
    if (!wants_value(2)) return clauses({"because"});
    const auto block = block_named(place_);
    const SettingInfo* setting = block ? find_setting(*block, typed_.at(0)) : nullptr;
    if (setting == nullptr) return declared_values();
    return declared_values() +
           (setting->type == SettingType::secret ? own_->named("secret") : choices_of(*setting));
  }

  Symbols in_constant() {
    if (count() < 3 || !wants_value(3)) return {};
    return declared("const") + words_of_type("syscall") + words_of_type("constant");
  }

  Symbols in_profile_header() {
    const std::size_t sign = last_of({":", "="});
    if (sign == 0 || !wants_value(0)) return {};
    if (typed_.at(sign) == ":") return typed_.from_end(0) == "," ? Symbols() : parameter_types();
    if (starts_argument()) return {};
    const std::size_t colon = last_of({":"});
    return declared("const") +
           words_of_type(typed_.at(colon + (typed_.at(colon + 1) == "[" ? 2 : 1)));
  }

  [[nodiscard]] bool starts_argument() const {
    const bool is_in_list = last_of({"["}) > last_of({"]"});
    return !is_in_list && is_any(typed_.from_end(0), {"(", ","});
  }

  Symbols in_use() {
    if (count() == 1) return declared("profile");
    const bool is_imported = typed_.at(2) == ".";
    const Declarations* module = is_imported ? library_->imported_as(typed_.at(1)) : own_;
    if (module == nullptr || !wants_value(0)) return {};
    Symbols parameters = module->parameters_of(typed_.at(is_imported ? 3 : 1));
    if (starts_argument()) {
      std::set<Piece> given;
      for (std::size_t index = 0; index < count(); ++index) {
        if (typed_.at(index + 1) == "=") given.insert(typed_.at(index));
      }
      std::erase_if(parameters, [&](const Symbol& one) { return given.contains(one.name); });
      return parameters;
    }
    const auto chosen = std::ranges::find(parameters, typed_.at(last_of({"="}) - 1), &Symbol::name);
    if (chosen == parameters.end()) return declared_values();
    const std::string_view type = type_of(*chosen);
    return declared_values() + (type == "secret" ? own_->named("secret") : words_of_type(type));
  }

  Symbols in_assertion() {
    if (count() == 1) return keywords_in("assert");
    if (count() == 2) {
      return is_any(typed_.at(1), {"never", "always"}) ? keywords_in(typed_.at(1)) : Symbols();
    }
    if (typed_.at(2) == "syscall") return in_syscall_rule(3);
    if (typed_.from_end(0) == "if") return keywords_in("never");
    if (typed_.at(2) == "request") return in_request_rule(3);
    return wants_value(3) && typed_.at(2) != "network" ? declared_values()
                                                       : clauses({"if", "because"});
  }

  Symbols in_question() {
    if (count() == 1) return keywords_in("question");
    if (typed_.at(1) == "request") return in_request_rule(2);
    if (!wants_value(2)) return {};
    if (typed_.at(1) != "syscall") return declared_values();
    if (typed_.at(3) != "(") return declared_values() + words_of_type("syscall");
    const auto arguments = shared_arguments({typed_.at(2)});
    Symbols symbols;
    for (const SyscallArgument& argument : arguments) {
      if (starts_argument()) {
        symbols.push_back(describe(argument));
      } else if (argument.name == typed_.at(last_of({"="}) - 1)) {
        symbols = declared_values() + values_of(argument);
      }
    }
    return symbols;
  }

  Symbols in_request_rule(std::size_t start) {
    const bool is_method = count() == start || (typed_.at(start) == "[" && last_of({"]"}) == 0);
    return declared_values() + (is_method ? words_of_type("method") : clauses({"because"}));
  }

  Symbols in_path_rule() {
    const bool is_mount = is_any(typed_.at(0), {"read", "execute"});
    if (count() == 1 && is_mount) return declared_values() + clauses({"host"});
    if (wants_value(1) || is_any(typed_.from_end(0), {"host", "as", "to"}))
      return declared_values();
    if (is_mount) return clauses({"as", "optional", "because"});
    if (typed_.at(0) == "link") return clauses({"to", "because"});
    return typed_.at(0) == "scratch" ? clauses({"because"}) : clauses({"optional", "because"});
  }

  Symbols in_syscall_rule(std::size_t start) {
    const std::size_t clause = last_of({"if", "with"});
    if (wants_value(start)) {
      if (typed_.at(clause) == "if") return in_condition(start, clause);
      return declared_values() + words_of_type(clause == 0 ? "syscall" : "errno");
    }
    if (typed_.at(clause) == "with") return clauses({"because"});
    return (clause == 0 ? clauses({"if"}) : clauses({"and", "or", "in"})) +
           (typed_.at(0) == "deny" ? clauses({"with", "because"}) : clauses({"because"}));
  }

  Symbols in_condition(std::size_t start, std::size_t clause) {
    Pieces calls;
    for (std::size_t index = start; index < clause; ++index) {
      // `syscalls.read` would be a group.
      if (typed_.at(index - 1) != ".") calls.push_back(typed_.at(index));
    }
    const auto arguments = shared_arguments(calls);
    std::size_t subject = last_of({"if", "and", "or", "not"}) + 1;
    while (typed_.at(subject) == "(") ++subject;
    if (subject >= count()) {
      Symbols symbols = clauses({"not"});
      for (const SyscallArgument& argument : arguments) symbols.push_back(describe(argument));
      return symbols;
    }
    const auto compared = std::ranges::find(arguments, typed_.at(subject), &SyscallArgument::name);
    return declared_values() +
           values_of(compared == arguments.end() ? SyscallArgument() : *compared);
  }

  Library* library_;
  const Declarations* own_;
  Phrase typed_;           // the statement, as far as the place
  Piece place_ = "file";   // the keyword of the block around it
  bool is_final_ = false;  // `typed_` is then what follows that word
  Piece profile_;          // the name of the profile around it
};

}  // namespace

Symbols symbols_at(Library& library, std::size_t offset) {
  return Context(library, offset).symbols();
}

}  // namespace policyc::compiler::lsp
