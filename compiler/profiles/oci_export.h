// A policy's syscall rules as the `linux.seccomp` object of an OCI runtime configuration.
#pragma once

#include <string>
#include <vector>

#include "compiler/model/policy.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

struct OciExport {
  std::string profile;  // JSON text, because a Json cannot hold unsigned 64-bit values
  std::vector<std::string> warnings;
};

// Exact for the native calls that libseccomp knows. Fails if the conditions take too many rules.
Result<OciExport> export_oci_seccomp(const Policy& policy, Architecture architecture);

}  // namespace policyc::compiler
