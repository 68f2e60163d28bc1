#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/testing/run_tests.h"
#include "runtime/base/console.h"
#include "runtime/home/home.h"
#include "runtime/images/store.h"

namespace policyc::compiler {
namespace {

Result<Status> test(const Arguments& arguments) {
  TestRequest request{.paths = arguments.all("PATH"),
                      .root = chosen_root(arguments),
                      .ceilings = TRY(chosen_ceilings(arguments)),
                      .filter = arguments.get("--filter"),
                      .is_live = arguments.has("--live"),
                      .wants_coverage = arguments.has("--coverage"),
                      .updates = arguments.has("--update"),
                      .host = {.proposal = {.home = arguments.find("--home")},
                               .allow_degraded = arguments.has("--allow-degraded")}};
  Proposal& proposal = request.host.proposal;
  if (const auto image = arguments.find("--image"))
    proposal.image = TRY(within("--image", resolve_image(TRY(Home::open(proposal.home)), *image)));

  TestRun run = run_tests(request);
  if (run.results.empty() && run.problems.empty()) {
    run.problems.push_back(
        {request.filter.empty()
             ? "there is no test; write `test NAME { … }` beside a policy"
             : fmt::format("no test or file has `{}` in its name", request.filter)});
  }
  Status status = run.failed() > 0 ? Status::finding : Status::fine;
  for (Error& problem : run.problems) {
    problem = with_fix(problem);
    status = report(problem, Status::unusable);
  }
  const std::string format = arguments.get("--format", "text");
  if (format == "text" && !run.results.empty()) print_out(tests_as_text(run));
  if (format == "json") print_out(pretty_json(tests_as_json(run)));
  if (format == "junit") print_out(tests_as_junit(run));
  if (format == "github") print_out(tests_as_github(run));
  return status;
}

}  // namespace

Command test_command() {
  return {.name = "test",
          .summary = "Run the `test` blocks of policies: questions, snapshots and real jobs",
          .example = "policyc test policies/ --within ceiling.policy",
          .options = {{"PATH", Arity::at_least_one, "", "Policy files, or folders of them"},
                      {"--live", Arity::flag, "", "Also put paths and syscalls to a real sandbox"},
                      {"--coverage", Arity::flag, "", "List the rules that no test needs"},
                      {"--update", Arity::flag, "", "Write snapshots and golden folders"},
                      {"--filter", Arity::optional, "TEXT",
                       "Only tests with this in their name or file"},
                      within_option(),
                      {"--format",
                       Arity::optional,
                       "FORMAT",
                       "By default, text",
                       {"text", "json", "junit", "github"}},
                      root_option(),
                      {"--image", Arity::optional, "NAME|DIGEST",
                       "The stored image for policies that say `image = pinned`"},
                      {"--home", Arity::optional, "DIR", "The state folder"},
                      {"--allow-degraded", Arity::flag, "",
                       "Run jobs even if this host cannot enforce everything"}},
          .run = exit_status_of<test>};
}

}  // namespace policyc::compiler
