// The end of a job's wait: enough signatures, or a person's refusal.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/gateway/core/job_record.h"
#include "runtime/gateway/core/offer.h"

namespace policyc::gateway {

// By admission's own code. The error says what is missing.
Result<> check_approved(const Offers& offers, const JobRecord& record);

// The gateway and `policygate reject` are different processes. Whichever first makes the link
// `decision` ends the wait.
struct Decision {
  bool is_rejection = false;
  std::string reason{};
};
std::optional<Decision> read_decision(const JobFolder& folder);
// Gives the decision that holds, which may be an earlier one.
Result<Decision> decide(const JobFolder& folder, const Decision& decision);

// Oldest first. It needs no running gateway.
Result<std::vector<JobRecord>> waiting_jobs(const GatewayConfig& config);

}  // namespace policyc::gateway
