// What every part of the checker shares: the loaded files, the errors, and the budget.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/check/load.h"
#include "compiler/check/value.h"
#include "compiler/syntax/tree.h"

namespace policyc::compiler {

// A step is roughly 32 bytes of memory, and the work of making them.
inline constexpr std::uint64_t step_limit = 3'000'000;

template <typename T>
using ByName = std::unordered_map<std::string_view, T>;

template <typename Map>
std::vector<std::string_view> names_in(const Map& map) {
  std::vector<std::string_view> names;
  names.reserve(map.size());
  for (const auto& entry : map) names.push_back(entry.first);
  return names;
}

struct Module;

struct Import {
  Span name;
  Module* module = nullptr;  // null if it failed to load
};

struct Constant {
  Span name;
  const Expression* definition = nullptr;  // null if it has a syntax error
  std::optional<Value> value{};
  bool is_being_evaluated = false;
};

struct DeclaredProfile {
  Span name;
  const Statement* definition = nullptr;  // null if it has a syntax error
  bool is_used = false;
};

// One file.
struct Module {
  std::string name;  // relative to the compiled file's folder, or "std.base"
  bool is_standard = false;
  SourceId source = SourceId::none;
  SyntaxTree tree{};
  ByName<Import> imports{};
  ByName<Constant> constants{};
  ByName<DeclaredProfile> profiles{};
  const Statement* policy = nullptr;
  std::vector<const Statement*> tests{};
  bool has_lost_names = false;  // a statement that may have declared one has an error
  bool has_lost_imports = false;
};

// The names that an expression can see.
struct Scope {
  Module* module = nullptr;
  ByName<std::pair<Span, Value>> parameters{};  // with where each is declared
};

// The parts that a statement may have. Every statement is held to one.
struct Form {
  std::string_view example;
  std::size_t least_arguments = 0;
  std::size_t most_arguments = least_arguments;
  bool needs_value = false;
  bool needs_body = false;
  bool allows_body = needs_body;
  bool allows_condition = false;
  bool allows_refusal = false;
  bool allows_reason = true;
  bool allows_final = false;
};

struct FrozenSource {
  std::string_view setting;
  std::string name;
  std::string named_by;  // a module
  auto operator<=>(const FrozenSource&) const = default;
};

class Checker {
 public:
  Checker(LoadedPolicy& result, const FileReader& reader, std::string folder);
  // For a verifier's policy: it shares the sources and the errors, and no names.
  [[nodiscard]] Checker for_verifier() const;

  // A place gets each kind of error once, however often its profile is used.
  void report(Diagnostic diagnostic);
  // For a file that could not be read. A refusal has a code and a hint of its own.
  void report_unread(const Error& error, Code code, Span span, std::string hint);
  void report_unsupported(Span span, std::string_view what, std::string hint = "remove it");
  // False once the budget is spent or there are too many errors: the caller should do no more.
  bool spend(std::uint64_t steps, Span span);
  [[nodiscard]] bool has_stopped() const;
  // Would an unknown name here be news? Ask before the costly search for a similar one.
  [[nodiscard]] bool is_worth_reporting(Span name) const;
  [[nodiscard]] bool has_form(const Statement& statement, const Form& form);
  // Reports anything but a bare name of modest length.
  [[nodiscard]] bool is_plain_name(const Expression& name);

  [[nodiscard]] Sources& sources() const { return result_->sources; }
  [[nodiscard]] Diagnostics& diagnostics() const { return result_->diagnostics; }
  [[nodiscard]] Origin origin_of(const Statement& statement) const;
  // The text at `span`, cut to fit a message.
  [[nodiscard]] std::string quote(Span span) const;

  Module& add_module(std::string name, std::string_view shown_name, std::string_view text);
  [[nodiscard]] const Module& module_of(SourceId source) const { return *by_source_.at(source); }
  [[nodiscard]] std::deque<Module>& modules() { return modules_; }
  // `name` is relative to the compiled file's folder.
  [[nodiscard]] Result<std::string> read(const std::string& name, Size limit,
                                         std::vector<std::string> frozen_by = {}) const;
  [[nodiscard]] std::string shown_name(const std::string& name) const;

  std::size_t evaluation_depth = 0;
  // Schemas and scan rules. Each is read once.
  std::map<FrozenSource, Result<std::string>> frozen_texts;
  std::multimap<Span, FrozenSource> frozen_texts_named;  // by where each is named
  // The modules that name each file of code.
  std::map<std::string, std::set<std::string>> code_named_by;
  bool is_of_verifier = false;
  std::optional<Timestamp> as_of;  // the grants that have ended by then are left out

 private:
  LoadedPolicy* result_;
  const FileReader* reader_;
  std::string folder_;
  std::deque<Module> modules_;
  std::map<SourceId, const Module*> by_source_;
  std::set<std::pair<Span, Code>> reported_;
  std::uint64_t steps_ = 0;
};

}  // namespace policyc::compiler
