// The fields that vouch for a body's exact bytes, and that a change would make false.
#pragma once

#include "runtime/net/head.h"

namespace policyc::broker {

// A digest, a signature or a strong ETag.
bool has_validators(const net::Fields& fields);
void remove_validators(net::Fields& fields);
// Only those of this message's own bytes. The whole file's still hold for a part of it.
void remove_content_validators(net::Fields& fields);
// Cache-Control: no-transform
bool forbids_changes(const net::Fields& fields);

}  // namespace policyc::broker
