#include <unistd.h>

#include <algorithm>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/driver/find_policies.h"
#include "compiler/syntax/format.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// False if there are none.
bool print_syntax_errors(const std::string& name, std::string_view saved) {
  Sources sources;
  Diagnostics errors;
  const SourceId source = sources.add(name, with_plain_line_ends(saved));
  parse_policy_text(sources.text(source), source, errors);
  print_diagnostics(errors, sources);
  return !errors.empty();
}

Result<Status> format_file(const std::string& path, const Arguments& arguments) {
  const bool only_check = arguments.has("--check");
  const bool is_stdin = path == "-";
  const std::string name = is_stdin ? "<stdin>" : path;
  const std::string saved = TRY(is_stdin ? within(name, read_all(STDIN_FILENO, policy_size_limit))
                                         : read_policy_text(path, chosen_root(arguments)));
  const auto formatted = within(name, format_policy_text(saved));
  if (!formatted) {
    if (print_syntax_errors(name, saved)) return Status::finding;
    return Failure(formatted.error());
  }
  if (is_stdin && !only_check) {
    print_out(*formatted);
    return Status::fine;
  }
  if (*formatted == saved) return Status::fine;
  if (!only_check) TRY(rewrite_file(path, *formatted));
  print_out(printable(name) + "\n");
  return only_check ? Status::finding : Status::fine;
}

// One bad path does not stop the others from being formatted.
Result<Status> format_paths(const Arguments& arguments) {
  const auto unusable = [](const Error& error) { return report(error, Status::unusable); };
  const std::vector<std::string> paths = arguments.all("PATH");
  if (paths.size() > 1 && std::ranges::count(paths, "-") > 0) {
    return fail("`-` must be the only path");
  }
  if (paths.front() == "-") return format_file("-", arguments);
  Status worst = Status::fine;
  for (const std::string& path : paths) {
    const FoundPolicies found = find_policies_to_rewrite(path);
    for (const Error& problem : found.problems) worst = unusable(problem);
    for (const std::string& file : found.files) {
      const auto status = format_file(file, arguments);
      worst = std::max(worst, status ? *status : unusable(status.error()));
    }
  }
  return worst;
}

}  // namespace

Command fmt_command() {
  return {
      .name = "fmt",
      .summary = "Rewrite policies in the canonical layout",
      .example = "policyc fmt --check policies/",
      .options = {{"PATH", Arity::at_least_one, "",
                   "Policy files, folders of them, or - for standard input"},
                  {"--check", Arity::flag, "", "Write nothing, and fail if a file would change"},
                  root_option()},
      .run = exit_status_of<format_paths>};
}

}  // namespace policyc::compiler
