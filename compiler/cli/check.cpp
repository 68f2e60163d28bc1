#include <algorithm>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/diagnostics/render.h"
#include "compiler/tools/find_policies.h"
#include "runtime/support/console.h"

namespace policyc {
namespace {

// One bad path does not stop the others from being checked.
class Checker {
 public:
  explicit Checker(bool as_json) : as_json_(as_json) {}

  void check_path(const std::string& path) {
    const auto files = find_policies(path);
    if (!files) {
      unreadable(files.error());
      return;
    }
    for (const std::string& file : *files) check_file(file);
  }

  Status finish() {
    if (as_json_) {
      print_out(pretty_json(Json::Object{{"diagnostics", std::move(diagnostics_)},
                                         {"unreadable", std::move(unreadable_)}}));
    }
    return worst_;
  }

 private:
  void check_file(const std::string& file) {
    const auto compilation = compile_policy(file);
    if (!compilation) {
      unreadable(compilation.error());
      return;
    }
    if (has_errors(compilation->diagnostics)) worst_ = std::max(worst_, Status::finding);
    if (as_json_) {
      std::ranges::move(render_json(compilation->diagnostics, compilation->sources),
                        std::back_inserter(diagnostics_));
    } else {
      print_diagnostics(*compilation);
    }
  }

  void unreadable(const Error& error) {
    worst_ = report(error, Status::unusable);
    unreadable_.emplace_back(error.message);
  }

  bool as_json_;
  Status worst_ = Status::fine;
  Json::Array diagnostics_;
  Json::Array unreadable_;
};

Result<Status> check(const Arguments& arguments) {
  Checker checker(arguments.get("--format") == "json");
  for (const std::string& path : arguments.all("PATH")) checker.check_path(path);
  return checker.finish();
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .summary = "Check the types, assertions and grants of policies",
      .example = "policyc check policies/",
      .options = {{"PATH", Arity::at_least_one, "", "Policy files, or folders of them"},
                  {"--format", Arity::optional, "FORMAT", "By default, text", {"text", "json"}}},
      .run = exit_status_of<check>};
}

}  // namespace policyc
