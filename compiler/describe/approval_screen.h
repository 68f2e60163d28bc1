// What an approver is shown. All of it comes from bytes whose digests the signature will cover.
#pragma once

#include <string>

#include "runtime/format/envelope.h"
#include "runtime/format/request.h"

namespace policyc::compiler {

// Fails for a request that must not be approved: one that has expired, is for another bundle, goes
// beyond its bundle, or whose code differs from the files at `locations`.
Result<std::string> review_request(const Envelope& request, const Envelope& bundle,
                                   const FileLocations& locations, Timestamp now);

}  // namespace policyc::compiler
