// A `fetch` block's download.
#pragma once

#include "runtime/broker/job_context.h"

namespace policyc::broker {

// Writes the body to `output`. After a failure, what was written means nothing.
Result<> fetch(JobContext& job, const FetchRule& rule, int output);

}  // namespace policyc::broker
