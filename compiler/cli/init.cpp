#include <algorithm>
#include <cerrno>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/starters.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

Result<Status> init(const Arguments& arguments) {
  const Starter& starter =
      *std::ranges::find(starters(), arguments.get("RUNTIME"), &Starter::runtime);
  std::string path = arguments.get("--output", "job.policy");
  if (path.empty() || path.ends_with('/')) return fail("name the file, such as `job.policy`");
  // The command that is printed must not take the name for an option.
  if (path.starts_with('-')) path.insert(0, "./");

  const Result<> created = create_file(path, starter_policy(starter));
  if (!created && created.error().system_code == EEXIST)
    return fail("{} exists, and was left alone; name another file with -o", path);
  TRY(created);

  const std::vector<std::string> words{"policyc", "run", path};
  print_out(fmt::format("Wrote {}. Try it:\n  {} -- {}\n", printable(path), shell_words(words),
                        starter.hello));
  return Status::fine;
}

}  // namespace

Command init_command() {
  std::vector<std::string> runtimes;
  runtimes.reserve(starters().size());
  for (const Starter& starter : starters()) runtimes.emplace_back(starter.runtime);
  return {
      .name = "init",
      .summary = "Write a commented first policy for a runtime",
      .example = "policyc init python -o report.policy",
      .options = {{"RUNTIME", Arity::required, "", "What the job runs", std::move(runtimes)},
                  {"-o,--output", Arity::optional, "FILE", "A new file; by default, job.policy"}},
      .run = exit_status_of<init>};
}

}  // namespace policyc::compiler
