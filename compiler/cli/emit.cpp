#include <unistd.h>

#include <algorithm>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/tools/emit.h"
#include "runtime/support/console.h"
#include "runtime/support/file.h"

namespace policyc {
namespace {

Result<Status> emit(const Arguments& arguments) {
  const EmitTarget& target =
      *std::ranges::find(emit_targets(), arguments.get("--target"), &EmitTarget::name);
  const Architecture architecture =
      find_architecture(arguments.get("--arch")).value_or(host_architecture());
  const auto output = arguments.find("--output");
  if (output) {
    TRY(check_not_overwriting(*output, arguments.get("FILE")));
  } else if (target.is_exact_bytes && isatty(STDOUT_FILENO) != 0) {
    return fail("`{}` is for programs, not for a terminal; add -o FILE", target.name);
  }
  const auto compiled = TRY(compile_and_report(arguments.get("FILE")));
  if (!compiled) return Status::finding;
  const auto bytes = target.emit(*compiled, architecture);
  if (!bytes) return report(bytes.error(), Status::finding);
  if (output) {
    TRY(replace_file(*output, *bytes));
  } else {
    print_out(*bytes);
  }
  return Status::fine;
}

}  // namespace

Command emit_command() {
  std::vector<std::string> targets;
  for (const EmitTarget& target : emit_targets()) targets.emplace_back(target.name);
  return {
      .name = "emit",
      .summary = "Write one part of a compiled policy",
      .example = "policyc emit report.policy --target bpf --arch x86_64 -o report.bpf",
      .options =
          {{"FILE", Arity::required, "", "The policy"},
           {"--target", Arity::required, "TARGET", "The part", targets},
           {"--arch", Arity::optional, "ARCH", "By default, this machine's", {"x86_64", "aarch64"}},
           {"-o,--output", Arity::optional, "FILE", "By default, standard output"}},
      .run = exit_status_of<emit>};
}

}  // namespace policyc
