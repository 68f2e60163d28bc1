// Where the links of a request lead. It is worked out from the request and the bundle alone, so no
// link is ever followed on the host.
//
// In the job a link reaches only what the job has anyway. Two things need more care: a link could
// turn an allowed entry program into another, and a verifier, which gets the same inputs, may have
// files that the job must not see.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/request.h"

namespace policyc {

struct OutwardLink {
  std::string path;  // in the job
  std::string target;
};

// The links that may lead out of their own input, or out of the code.
std::vector<OutwardLink> outward_links(const Request& request, const Bundle& bundle);

// Where a path of the job leads, as far as the request's and the policy's links say.
std::string place_behind_links(const std::string& path, const Request& request,
                               const Bundle& bundle);

// If a link takes the entry program out of its input or the code, `run` must allow that place too.
Result<> check_entry_links(const std::string& entry, const std::vector<std::string>& command,
                           const Request& request, const Bundle& bundle);

// Refuses a link in an input that could lead a verifier to files which only the verifier has.
Result<> check_links_for_verifiers(const Request& request, const Bundle& bundle);

}  // namespace policyc
