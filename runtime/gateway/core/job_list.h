// A page of the jobs and sessions that a caller may see, newest first.
#pragma once

#include <map>
#include <string>

#include "runtime/gateway/core/scheduler.h"

namespace policyc::gateway {

// `query` may have `state`, `policy`, `limit`, and `after`, which is an earlier page's `next`.
Reply list_jobs(Scheduler& scheduler, Reporter& reporter, const Caller& caller,
                const std::map<std::string, std::string>& query);

}  // namespace policyc::gateway
