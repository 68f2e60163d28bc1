// Waits for a job in short steps, so that a call whose client has gone soon ends.
#pragma once

#include <functional>
#include <string>

#include "runtime/gateway/core/gateway.h"

namespace policyc::gateway {

inline constexpr Duration follow_step{250};

// The id of the job in `reply` if that is queued or running, and otherwise empty.
std::string job_under_way(const Reply& reply);

// Gives the job once it is no longer under way, the deadline on `monotonic_time` has passed, the
// gateway is stopping, or `is_abandoned`.
Reply follow_job(Gateway& gateway, const Caller& caller, const std::string& id, Duration deadline,
                 const std::function<bool()>& is_abandoned);

}  // namespace policyc::gateway
