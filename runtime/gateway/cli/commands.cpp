#include "runtime/gateway/cli/commands.h"

#include <cstdlib>

#include "runtime/base/console.h"
#include "runtime/base/path.h"

namespace policyc::gateway {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Option config_option() {
  return {"--config", Arity::optional, "FILE", "The gateway's configuration"};
}

Result<std::string> default_gateway_folder() {
  if (const std::string state = variable("XDG_STATE_HOME"); state.starts_with('/')) {
    return join_path(state, "policygate");
  }
  const std::string home = variable("HOME");
  if (home.empty()) return fail("HOME is not set, so there is no default folder; name one");
  return join_path(home, ".local/state/policygate");
}

Result<std::string> config_path_of(const Arguments& arguments) {
  if (const auto given = arguments.find("--config")) return *given;
  if (std::string named = variable("POLICYGATE_CONFIG"); !named.empty()) return named;
  return join_path(TRY(default_gateway_folder()), "gateway.json");
}

int gateway_status(const Result<int>& status) {
  if (status) return *status;
  print_error("policygate", status.error().text());
  return 2;
}

}  // namespace policyc::gateway
