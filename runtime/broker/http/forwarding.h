// Which header fields pass through the broker.
#pragma once

#include "runtime/http/head.h"

namespace policyc {

// Without framing and hop-by-hop fields, Host, and whatever asks a server to act on another method,
// host or URL than the one that was judged.
Fields request_fields_to_forward(const Fields& fields);
Fields response_fields_to_forward(const Fields& fields);

}  // namespace policyc
