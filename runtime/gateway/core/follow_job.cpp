#include "runtime/gateway/core/follow_job.h"

#include <algorithm>

namespace policyc::gateway {

std::string job_under_way(const Reply& reply) {
  const Json* state = reply.body.find("state");
  if (state == nullptr || (*state != "queued" && *state != "running")) return "";
  return *reply.body.find("job_id")->if_string();
}

Reply follow_job(Gateway& gateway, const Caller& caller, const std::string& id, Duration deadline,
                 const std::function<bool()>& is_abandoned) {
  while (true) {
    const std::int64_t started = monotonic_time().milliseconds;
    const std::int64_t left = is_abandoned() ? 0 : deadline.milliseconds - started;
    const Duration step = std::clamp(Duration{left}, Duration{}, follow_step);
    Reply job = gateway.get_job(caller, id, step);
    // A gateway that is stopping does not wait for a queued job.
    const bool was_cut_short = monotonic_time().milliseconds - started < step.milliseconds / 2;
    if (job_under_way(job).empty() || left <= follow_step.milliseconds || was_cut_short) return job;
  }
}

}  // namespace policyc::gateway
