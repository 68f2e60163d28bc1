// What a caller is told of a step. All that the job chose goes under `untrusted`.
#pragma once

#include "runtime/gateway/core/config.h"
#include "runtime/steps/link/session_link.h"

namespace policyc::gateway {

// `offset` is where a read began.
Json::Object report_step(const GatewayConfig& config, steps::StepAnswer answer,
                         std::uint64_t offset);

}  // namespace policyc::gateway
