// What the broker is given of the host: how it resolves names, and whom it trusts.
#pragma once

#include "runtime/admission/host_settings.h"
#include "runtime/format/broker_link.h"
#include "runtime/supervisor/side_sandbox.h"

namespace policyc {

// Fits the broker's own bundle to this job. It may live for `life`.
SandboxPlan broker_plan(const SandboxPlan& job_plan, Helper& broker, Duration life, int link);
Result<BrokerTask> broker_task(const Bundle& job, const HostSettings& settings);

}  // namespace policyc
