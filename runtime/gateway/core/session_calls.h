// What callers can do with sessions. To the scheduler a session is a job that runs until it is
// closed, so it is approved, counted, cancelled and recovered as one. Any thread may call any
// method.
#pragma once

#include "runtime/gateway/core/job_report.h"
#include "runtime/gateway/core/live_output.h"
#include "runtime/gateway/core/scheduler.h"

namespace policyc::gateway {

class SessionCalls {
 public:
  SessionCalls(const GatewayConfig& config, Scheduler& scheduler, Reporter& reporter)
      : config_(config), scheduler_(scheduler), reporter_(reporter) {}

  Reply list(const Caller& caller);
  // Waits while the session is queued or opening.
  Reply get(const Caller& caller, std::string_view id, Duration wait);
  // After `patience`, a step that still runs is answered as running, and goes on.
  // A `listener` hears what a command or a cell prints, and the reply still has it all.
  Reply step(const Caller& caller, std::string_view id, Json body, steps::Patience patience,
             const OutputListener& listener = {});
  Reply export_outputs(const Caller& caller, std::string_view id);
  Reply close(const Caller& caller, std::string_view id, Duration wait);

 private:
  using Found = std::expected<std::shared_ptr<LiveSession>, Reply>;

  RecordOrRefusal record_of(const Caller& caller, std::string_view id, Duration wait);
  Found find_open(const Caller& caller, std::string_view id);
  Json report(const JobRecord& record);
  Reply refusal_for(const Caller& caller, std::string_view id, const Error& error);
  Reply take_step(const Caller& caller, std::string_view id, LiveSession& session, const Json& body,
                  steps::Patience patience, const OutputListener& listener);

  const GatewayConfig& config_;
  Scheduler& scheduler_;
  Reporter& reporter_;
};

}  // namespace policyc::gateway
