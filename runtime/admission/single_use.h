// An approval starts one job, once. used/JOB_ID in the home is a link whose target is the request's
// expiry and the attempt that used it. Making one is atomic, and costs the same however many there
// are.
#pragma once

#include <string>

#include "runtime/format/receipt.h"
#include "runtime/format/request.h"

namespace policyc {

// Not expired, not from the future, and not used. Only `use_approval` is free of races.
Result<> check_usable(const std::string& home, const Request& request);

// Marks the approval as used and appends the receipt so far to the evidence log, both durably.
// Expiry and revocations are checked again, since staging may have taken long. On failure the
// approval stays usable.
Result<> use_approval(const std::string& home, const Request& request, const Receipt& admitted);

bool was_used_by(const std::string& home, const std::string& job_id, std::string_view attempt);

// Forgets the approvals that expired before `cutoff`, and returns how many. Whatever expired by
// then stays refused even if the clock is set back.
Result<std::size_t> forget_expired(const std::string& home, Timestamp cutoff);

}  // namespace policyc
