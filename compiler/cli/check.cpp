#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/repository/acceptance.h"
#include "compiler/review/unbound.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

Result<Status> list_unbound(const Arguments& arguments, const std::string& format) {
  if (arguments.all("PATH").size() != 1 || arguments.has("--within") || arguments.has("--base") ||
      (format != "text" && format != "json")) {
    return fail("--unbound takes one ceiling, no --within or --base, and the format text or json");
  }
  const auto ceilings =
      TRY(read_ceilings(arguments.all("PATH"), chosen_root(arguments), print_diagnostics));
  const std::vector<Unbound> found = find_unbound(ceilings.front().policy);
  Json::Array items;
  std::string text = found.empty() ? "nothing is left free\n" : "";
  for (const Unbound& one : found) {
    items.emplace_back(Json::Object{{"subject", one.subject}, {"freedom", one.freedom}});
    text += fmt::format("{}: {}\n", printable(one.subject), one.freedom);
  }
  print_out(format == "json" ? pretty_json(Json::Object{{"unbound", std::move(items)}}) : text);
  return Status::fine;
}

Result<Status> check(const Arguments& arguments) {
  const std::string format = arguments.get("--format", "text");
  const std::vector<std::string> keys = arguments.all("--accepted-by");
  if (!keys.empty() && !arguments.has("--base")) return fail("--accepted-by needs --base");
  if (arguments.has("--unbound")) return list_unbound(arguments, format);
  Review review = review_policies({.paths = arguments.all("PATH"),
                                   .root = chosen_root(arguments),
                                   .ceilings = TRY(chosen_ceilings(arguments)),
                                   .base = arguments.find("--base"),
                                   .wants_meanings = !keys.empty()});
  if (keys.empty()) return report_findings(review, format);
  const std::vector<std::string> accepted = TRY(honour_acceptances(review, keys));
  for (const std::string& line : accepted) print_err("policyc: note: " + printable(line) + "\n");
  return report_findings(review, format,
                         {{"accepted", Json::Array(accepted.begin(), accepted.end())}});
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "Check the types, assertions and grants of policies",
          .example = "policyc check policies/ --within ceiling.policy --base origin/main",
          .options = {{"PATH", Arity::at_least_one, "", "Policy files, or folders of them"},
                      within_option(),
                      {"--base", Arity::optional, "GIT_REF",
                       "Fail on whatever was not granted in this revision"},
                      {"--accepted-by", Arity::any_number, "KEY.pub",
                       "With --base, pass what this key has signed with `policyc accept`"},
                      {"--unbound", Arity::flag, "", "List what a ceiling leaves free"},
                      {"--format",
                       Arity::optional,
                       "FORMAT",
                       "By default, text",
                       {"text", "json", "sarif", "github", "markdown"}},
                      root_option()},
          .run = exit_status_of<check>};
}

}  // namespace policyc::compiler
