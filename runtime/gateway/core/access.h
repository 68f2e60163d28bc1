// Who may see a job.
#pragma once

#include <optional>

#include "runtime/gateway/core/config.h"
#include "runtime/gateway/core/reply.h"
#include "runtime/gateway/store/job_record.h"

namespace policyc::gateway {

Reply no_such_job();
// For a proposal whose correlation id is that of a job which is no longer kept.
Reply result_is_gone();
// Another tenant's job is answered exactly as one that does not exist.
std::optional<Reply> access_refusal(const JobRecord& record, const Caller& caller);

}  // namespace policyc::gateway
