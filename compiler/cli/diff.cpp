#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/describe/describe.h"
#include "compiler/repository/compare.h"
#include "compiler/review/diff_report.h"
#include "runtime/base/console.h"

namespace policyc::compiler {
namespace {

Result<PolicyDiff> diff_sides(const ComparedSide& before, const ComparedSide& after) {
  if (before.is_folder() && after.is_folder())
    return diff_folders(before, after, print_diagnostics);
  const auto read = [](const ComparedSide& side) {
    const std::string& path = side.place.path;
    return read_compared(path, side.place.reader(path, side.root), PolicyRole::compared, path,
                         print_diagnostics);
  };
  if (before.is_folder() || after.is_folder()) return fail("give two policies, or two folders");
  const Policy old = TRY(read(before));
  const Policy now = TRY(read(after));
  print_err(describe_frozen_files(now));
  return diff_versions(old, now);
}

// 1 means "it grants more", so a side that does not compile exits 2.
Result<Status> diff(const Arguments& arguments) {
  auto [before, after] = TRY(find_sides(arguments.get("OLD"), arguments.get("NEW")));
  const PolicyDiff changes = TRY(diff_sides({std::move(before), preferred_root(arguments)},
                                            {std::move(after), chosen_root(arguments)}));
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
          .options = {{"OLD", Arity::required, "", "A policy, a folder, GIT_REF or GIT_REF:PATH"},
                      {"NEW", Arity::required, "", "The same, after the change"},
                      {"--format",
                       Arity::optional,
                       "FORMAT",
                       "By default, text",
                       {"text", "json", "markdown"}},
                      root_option()},
          .run = exit_status_of<diff>};
}

}  // namespace policyc::compiler
