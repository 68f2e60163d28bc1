// Which header fields pass through the broker, and which must go when it changes a body.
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

// A validator vouches for a body's exact bytes, so a change would make it false. It is a digest, a
// signature or a strong ETag.
bool has_validators(const net::Fields& fields);
void remove_validators(net::Fields& fields);
// Only those of this message's own bytes. The whole file's still hold for a part of it.
void remove_content_validators(net::Fields& fields);
// Cache-Control: no-transform
bool forbids_changes(const net::Fields& fields);

}  // namespace policyc::broker
