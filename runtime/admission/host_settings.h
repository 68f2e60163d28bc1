// The operator's settings: host.json in the home. No job or request can change them.
#pragma once

#include <string>
#include <vector>

#include "runtime/support/result.h"

namespace policyc {

struct HostSettings {
  bool allow_degraded = false;
  bool self_approval = true;
  std::vector<std::string> bundle_roles{"publisher"};
  std::vector<std::string> alert{};  // a command
};

// A missing file gives the defaults. An unknown key is an error.
Result<HostSettings> read_host_settings(const std::string& home);
Result<> check_role_name(std::string_view role);

}  // namespace policyc
