#include <unistd.h>

#include <algorithm>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/driver/emit.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

Result<Status> emit(const Arguments& arguments) {
  const EmitTarget& target =
      *std::ranges::find(emit_targets(), arguments.get("--target"), &EmitTarget::name);
  const auto output = arguments.find("--output");
  if (output) {
    TRY(check_not_overwriting(*output, arguments.get("FILE")));
  } else if (target.is_exact_bytes && isatty(STDOUT_FILENO) != 0) {
    return fail("`{}` is for programs, not for a terminal; add -o FILE", target.name);
  }
  const auto compiled =
      TRY(compile_and_report(arguments.get("FILE"), chosen_compile_options(arguments)));
  if (!compiled) return Status::finding;
  const auto emitted = target.emit(*compiled, chosen_architecture(arguments));
  if (!emitted) return report(emitted.error(), Status::finding);
  for (const std::string& warning : emitted->warnings) {
    print_err(fmt::format("policyc: warning: {}\n", printable(warning)));
  }
  if (output) {
    TRY(replace_file(*output, emitted->bytes));
  } else {
    print_out(emitted->bytes);
  }
  return Status::fine;
}

}  // namespace

Command emit_command() {
  std::vector<std::string> targets;
  for (const EmitTarget& target : emit_targets()) targets.emplace_back(target.name);
  return {.name = "emit",
          .summary = "Write one part of a compiled policy",
          .example = "policyc emit report.policy --target bpf --arch x86_64 -o report.bpf",
          .options = {{"FILE", Arity::required, "", "The policy"},
                      {"--target", Arity::required, "TARGET", "The part", targets},
                      architecture_option(),
                      seccomp_backend_option(),
                      root_option(),
                      {"-o,--output", Arity::optional, "FILE", "By default, standard output"}},
          .run = exit_status_of<emit>};
}

}  // namespace policyc::compiler
