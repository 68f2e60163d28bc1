#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/describe/describe.h"
#include "compiler/review/diff_report.h"
#include "runtime/base/console.h"

namespace policyc::compiler {
namespace {

// 1 means "it grants more", so a side that does not compile exits 2.
Result<Status> diff(const Arguments& arguments) {
  const Policy before = TRY(read_side_of_diff(arguments.get("OLD"), preferred_root(arguments)));
  const Policy after = TRY(read_side_of_diff(arguments.get("NEW"), chosen_root(arguments)));
  print_err(describe_frozen_files(after));
  const PolicyDiff changes = diff_policies(before, after);
  const std::string format = arguments.get("--format", "text");
  if (format == "text") print_out(diff_as_text(changes));
  if (format == "json") print_out(pretty_json(diff_as_json(changes)));
  if (format == "markdown") print_out(diff_as_markdown(changes));
  return changes.widenings.empty() ? Status::fine : Status::finding;
}

}  // namespace

Command diff_command() {
  return {.name = "diff",
          .summary = "Show what a change grants and removes; exit 1 if it grants anything",
          .example = "policyc diff old/report.policy report.policy --format markdown",
          .options = {{"OLD", Arity::required, "", "The policy before the change"},
                      {"NEW", Arity::required, "", "The policy after it"},
                      {"--format",
                       Arity::optional,
                       "FORMAT",
                       "By default, text",
                       {"text", "json", "markdown"}},
                      root_option()},
          .run = exit_status_of<diff>};
}

}  // namespace policyc::compiler
