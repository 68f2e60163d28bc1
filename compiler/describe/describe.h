// Bundles and requests for people. Every text returned is safe to show on a terminal.
#pragma once

#include <string>

#include "compiler/model/policy.h"
#include "runtime/format/envelope.h"
#include "runtime/format/request.h"

namespace policyc::compiler {

// Whether the signatures are good is for the runtime to say: an envelope holds no public keys.
std::string describe_envelope(const Envelope& envelope);
std::string describe_bundle(const Bundle& bundle);
// With the names of the files, which a bundle does not record. Empty if there are none.
std::string describe_frozen_files(const Policy& policy);
std::string describe_request(const Request& request, Timestamp now);

// The two parts of the approval screen: what a person must decide, and all the rest.
std::string describe_decision(const Request& request, const Bundle& bundle);
std::string describe_terms(const Request& request, const Bundle& bundle, Timestamp now);

}  // namespace policyc::compiler
