#include "runtime/base/console.h"
#include "runtime/cli/commands.h"
#include "runtime/images/changes/changes.h"

namespace policyc {
namespace {

Result<int> build_from_package(const Arguments& arguments) {
  print_out(to_string(TRY(build_guest(TRY(home_of(arguments)), arguments.get("PACKAGE")))) + "\n");
  return 0;
}

}  // namespace

Command guest_command() {
  constexpr const char* example = "policyrun guest build linux-image-6.12.*-cloud-amd64_*.deb";
  return {.name = "guest",
          .summary = "Make the guest that `boundary = microvm` boots",
          .example = example,
          .subcommands = {
              {.name = "build",
               .summary = "Store the kernel of a Debian package, and print its digest",
               .example = example,
               .options = {{"PACKAGE", Arity::required, "", "A .deb of Debian's cloud kernel"},
                           home_option()},
               .run = reporting<build_from_package>}}};
}

}  // namespace policyc
