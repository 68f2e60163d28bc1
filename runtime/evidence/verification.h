// Checks a receipt offline.
#pragma once

#include <string>

#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"

namespace policyc::evidence {

// The payload is parsed only if `host` signed it.
Result<Receipt> verify_receipt(const Envelope& envelope, const PublicKey& host);
// Does the folder hold exactly the files that the receipt says were exported?
Result<> verify_outputs(const Receipt& receipt, const std::string& folder);

}  // namespace policyc::evidence
