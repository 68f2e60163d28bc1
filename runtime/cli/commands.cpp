#include "runtime/cli/commands.h"

#include "runtime/home/home.h"
#include "runtime/base/console.h"

namespace policyc {

Option home_option() {
  return {"--home", Arity::optional, "DIR",
          "The state folder; by default $POLICYC_HOME, then $XDG_STATE_HOME/policyc"};
}

Result<std::string> home_of(const Arguments& arguments) {
  return open_home(arguments.find("--home"));
}

int report(const Error& error, int status) {
  print_error("policyrun", error.message);
  return status;
}

}  // namespace policyc
