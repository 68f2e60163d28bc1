// Which header fields pass through the broker.
#pragma once

#include "runtime/net/head.h"

namespace policyc::broker {

// Without framing and hop-by-hop fields, Host, and whatever asks a server to act on another method,
// host or URL than the one that was judged.
net::Fields request_fields_to_forward(const net::Fields& fields);
net::Fields response_fields_to_forward(const net::Fields& fields);
// Also without the fields that say how to read a message, since some recipients add trailers to the
// head.
net::Fields request_trailers_to_forward(const net::Fields& trailers);
net::Fields response_trailers_to_forward(const net::Fields& trailers);

}  // namespace policyc::broker
