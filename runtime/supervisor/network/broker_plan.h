// What the broker is given of the host: how it resolves names, and whom it trusts.
#pragma once

#include "runtime/home/host_settings.h"
#include "runtime/broker/link/broker_link.h"
#include "runtime/supervisor/side_sandbox.h"

namespace policyc::supervisor {

// Fits the broker's own bundle to this job. It may live for `life`.
sandbox::SandboxPlan broker_plan(const sandbox::SandboxPlan& job_plan, Helper& broker, Duration life, int link);
Result<broker::BrokerTask> broker_task(const Bundle& job, const HostSettings& settings);

}  // namespace policyc::supervisor
