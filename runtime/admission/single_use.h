// An approval starts one job, once. used/JOB_ID in the home is a link whose target is the request's
// expiry and the attempt that used it. Making one is atomic, and costs the same however many there
// are.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/receipt.h"
#include "runtime/format/request.h"
#include "runtime/home/home.h"

namespace policyc::admission {

// Not expired, not from the future, and not used. Only `use_approval` is free of races.
Result<> check_usable(const Home& home, const Request& request);

// Marks the approval as used and appends the receipt so far to the evidence log, both durably.
// Expiry and revocations are checked again, since staging may have taken long. On failure the
// approval stays usable.
Result<> use_approval(const Home& home, const Request& request, const Receipt& admitted);

// Nothing if the approval is unused, or forgotten.
std::optional<std::string> attempt_that_used(const Home& home, const std::string& job_id);

// Forgets the approvals that expired before `cutoff`, and returns how many. Whatever expired by
// then stays refused even if the clock is set back.
Result<std::size_t> forget_expired(const Home& home, Timestamp cutoff);

// How far the clock has jumped forwards since this boot's first job. Forgetting by such a clock
// would refuse every new request until that date. Zero for less than an hour, for a jump backwards,
// and if this boot has had no job.
Duration clock_lead(const Home& home);

}  // namespace policyc::admission
