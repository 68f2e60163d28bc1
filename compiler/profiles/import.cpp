#include "compiler/profiles/import.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/analysis/syscalls/dangerous_calls.h"
#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/evaluate.h"
#include "compiler/profiles/condition_text.h"
#include "compiler/profiles/resolve.h"
#include "compiler/profiles/tighten.h"
#include "runtime/base/json.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t line_width = 100;
constexpr std::string_view rule_indent = "    ";
constexpr std::string_view inner_indent = "      ";

// Breaks at spaces. Each line starts with `prefix`, and ends in a newline.
std::string wrapped(std::string_view text, std::string_view prefix) {
  std::string lines;
  std::string line;
  for (const std::string_view word : split(text, ' ')) {
    if (!line.empty() && prefix.size() + line.size() + 1 + word.size() > line_width) {
      lines += fmt::format("{}{}\n", prefix, std::exchange(line, ""));
    }
    line += fmt::format("{}{}", line.empty() ? "" : " ", word);
  }
  return fmt::format("{}{}{}\n", lines, prefix, line);
}

// The calls that can share one statement.
struct Form {
  bool is_conditional = false;
  Effect effect = Effect::allow;
  std::string ending;  // the `with` and `because` clauses
  std::vector<std::string> alternatives;
  std::vector<std::string> comments;
  auto operator<=>(const Form&) const = default;
};

Result<std::string> reason_for(const ResolvedRule& rule, const std::vector<DangerousCall>& dangers,
                               Solver& solver) {
  for (const DangerousCall& dangerous : dangers) {
    if (dangerous.call.number == rule.call->number &&
        TRY(solver.find_arguments(all_of({dangerous.call.condition, rule.condition()})))) {
      return fmt::format(" because \"from the profile; it {}\"", dangerous.danger);
    }
  }
  return "";
}

std::string statement_text(const Form& form, const std::vector<std::string>& names) {
  constexpr std::string_view keywords[] = {"log", "allow", "deny", "kill"};
  const std::string start =
      fmt::format("{}{} ", rule_indent, keywords[static_cast<std::size_t>(form.effect)]);
  std::string list = names.size() == 1 ? names.front() : "[" + join(names, ", ") + "]";
  std::string condition = form.is_conditional ? " if " + join(form.alternatives, " or ") : "";
  const auto is_too_long = [&] {
    return start.size() + list.size() + condition.size() + form.ending.size() > line_width;
  };
  if (form.is_conditional && is_too_long()) {
    condition = " if (\n";
    for (const std::string& alternative : form.alternatives) {
      const bool is_last = &alternative == &form.alternatives.back();
      condition += wrapped(alternative + (is_last ? "" : " or"), inner_indent);
    }
    condition += fmt::format("{})", rule_indent);
  }
  if (names.size() > 1 && is_too_long()) {
    list = fmt::format("[\n{}{}]", wrapped(join(names, ", ") + ",", inner_indent), rule_indent);
  }
  std::string text;
  for (const std::string& comment : form.comments) text += wrapped(printable(comment), "    # ");
  return text + start + list + condition + form.ending + "\n";
}

Result<std::string> rules_text(const ResolvedProfile& profile, Architecture architecture) {
  const std::vector<DangerousCall> dangers = dangerous_calls(architecture);
  Solver solver;
  std::map<Form, std::vector<std::string>> statements;
  for (const ResolvedRule& rule : profile.rules) {
    Form form{.effect = rule.action.effect,
              .alternatives = alternative_texts(rule, architecture),
              .comments = rule.comments};
    form.is_conditional = !form.alternatives.empty();
    if (form.effect == Effect::allow) form.ending = TRY(reason_for(rule, dangers, solver));
    if (form.effect == Effect::deny) {
      form.ending = fmt::format(" with {}", error_name(rule.action.error_number));
    }
    statements[form].emplace_back(rule.call->name);
  }
  std::string text;
  bool wants_gap = true;
  for (const auto& [form, names] : statements) {
    const std::string statement = statement_text(form, names);
    const bool is_tall = std::ranges::count(statement, '\n') > 1;
    text += (wants_gap || is_tall ? "\n" : "") + statement;
    wants_gap = is_tall;
  }
  return text;
}

std::string default_text(Action action) {
  if (action.effect == Effect::deny) return std::string(error_name(action.error_number));
  if (!lets_through(action.effect)) return "kill";
  return fmt::format("{} because \"from the profile; it lets through what no rule refuses\"",
                     action.effect == Effect::log ? "log" : "allow");
}

// "Docker default.json" gives `imported_docker_default`, which is never a keyword.
std::string policy_name(std::string_view file_name) {
  std::string name = "imported_";
  for (const char letter :
       to_lower_ascii(file_name.substr(0, file_name.rfind('.')).substr(0, 48))) {
    if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
      name += letter;
    } else if (name.back() != '_') {
      name += '_';
    }
  }
  if (name.back() == '_') name.pop_back();
  return name;
}

std::string heading(const Container& container) {
  return wrapped(
      fmt::format(
          "Imported for {}, with {}. To run jobs, add `process` and `filesystem` blocks.",
          to_string(container.architecture),
          container.capabilities.empty() ? "no capabilities" : join(container.capabilities, ", ")),
      "# ");
}

std::string absent_text(const ResolvedProfile& profile, Architecture architecture) {
  if (profile.absent_calls.empty()) return "";
  return "\n" + wrapped(fmt::format("The profile also names calls that {} does not have: {}.",
                                    to_string(architecture),
                                    printable(shortened(join(profile.absent_calls, ", "), 4000))),
                        "    # ");
}

}  // namespace

Result<ImportedPolicy> import_profile(std::string_view text, std::string_view file_name,
                                      const Container& container) {
  ImportedPolicy imported;
  const Profile profile = TRY(read_profile(text, container, imported.warnings));
  ResolvedProfile resolved =
      TRY(resolve_profile(profile, container.architecture, imported.warnings));
  TRY(tighten(resolved, container.architecture, imported.warnings));
  const std::string rules = TRY(rules_text(resolved, container.architecture));
  imported.text = fmt::format(
      "{}language 1\n\npolicy {} {{\n  purpose = {}\n\n  syscalls {{\n    default = {}\n{}{}  "
      "}}\n}}\n",
      heading(container), policy_name(file_name),
      canonical_json("The syscall rules of " + printable(file_name)),
      default_text(resolved.default_action), rules, absent_text(resolved, container.architecture));
  return imported;
}

}  // namespace policyc::compiler
