// Whether this host would admit a bundle, asked before there is any request for it.
#pragma once

#include "runtime/home/host_settings.h"
#include "runtime/admission/trust.h"
#include "runtime/format/envelope.h"

namespace policyc::admission {

// An error's system_code is EKEYREVOKED if a key that signed it is revoked and the rest do not
// suffice.
Result<> check_published(const Envelope& bundle, const TrustStore& trust,
                         const HostSettings& settings);

}  // namespace policyc::admission
