#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/render.h"
#include "compiler/diagnostics/suggest.h"
#include "runtime/base/console.h"

namespace policyc::compiler {
namespace {

Result<Status> explain(const Arguments& arguments) {
  const auto wanted = arguments.find("CODE");
  std::vector<std::string_view> names;
  for (const Code code : all_codes()) {
    names.push_back(name_of(code));
    if (wanted && *wanted != name_of(code)) continue;
    print_out(
        fmt::format("{}[{}]\n  {}\n", severity_name(code), name_of(code), explanation_of(code)));
    if (wanted) return Status::fine;
  }
  if (!wanted) return Status::fine;
  return fail("there is no code `{}`; {}", *wanted,
              did_you_mean(*wanted, names, "`policyc explain` lists them"));
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .summary = "Give the reason and the fix for a diagnostic",
          .example = "policyc explain rule-never-decides",
          .options = {{"CODE", Arity::optional, "",
                       "The name in a diagnostic's brackets; by default, all"}},
          .run = exit_status_of<explain>};
}

}  // namespace policyc::compiler
