#include "runtime/cli/commands.h"

#include "runtime/base/console.h"

namespace policyc {

Option home_option() {
  return {"--home", Arity::optional, "DIR",
          "The state folder; by default $POLICYC_HOME, then $XDG_STATE_HOME/policyc"};
}

Result<Home> home_of(const Arguments& arguments) { return Home::open(arguments.find("--home")); }

int report(const Error& error, int status) {
  print_error("policyrun", error.text());
  return status;
}

}  // namespace policyc
