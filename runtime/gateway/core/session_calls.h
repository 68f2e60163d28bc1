// What callers can do with sessions. To the scheduler a session is a job that runs until it is
// closed, so it is approved, counted, cancelled and recovered as one. Any thread may call any
// method.
#pragma once

#include "runtime/gateway/core/job_report.h"
#include "runtime/gateway/core/live_output.h"
#include "runtime/gateway/core/scheduler.h"

namespace policyc::gateway {

using AnswerOrRefusal = std::expected<steps::StepAnswer, Reply>;

class SessionCalls {
 public:
  SessionCalls(const LiveOffers& offers, Scheduler& scheduler, Reporter& reporter)
      : offers_(offers), scheduler_(scheduler), reporter_(reporter) {}

  // With `ask`, it has those of a cluster's other members too.
  Reply list(const Caller& caller, const AskMember& ask);
  // Waits while the session is waiting, queued or opening.
  Reply get(const Caller& caller, std::string_view id, Duration wait);
  // After `patience`, a step that still runs is answered as running, and goes on.
  // A `listener` hears what a command or a cell prints, and the reply still has it all.
  Reply step(const Caller& caller, std::string_view id, Json body, steps::Patience patience,
             const OutputListener& listener = {});
  // For a transport that has its own words for an answer. Neither cuts or escapes anything.
  AnswerOrRefusal act(const Caller& caller, std::string_view id, StepAction action,
                      steps::Patience patience);
  AnswerOrRefusal await_step(const Caller& caller, std::string_view id, std::uint64_t number,
                             steps::Patience patience);
  // Whoever asks has the id from one of the calls above.
  bool is_open(const std::string& id) { return scheduler_.live_sessions().find(id, {}) != nullptr; }

  // The latest that the session has taken, whether it is open or has ended.
  Reply list_steps(const Caller& caller, std::string_view id);
  Reply export_outputs(const Caller& caller, std::string_view id);
  Reply close(const Caller& caller, std::string_view id, Duration wait);

 private:
  struct OpenSession {
    std::shared_ptr<LiveSession> live;
    JobRecord record;
  };
  using Found = std::expected<OpenSession, Reply>;

  RecordOrRefusal record_of(const Caller& caller, std::string_view id, Duration wait);
  // In a cluster, whatever `acts` needs a lease.
  Found find_open(const Caller& caller, std::string_view id, bool acts);
  Json report(const JobRecord& record);
  void note_step(const Caller& caller, const JobRecord& session, const StepRecord& step,
                 Instant asked);
  Reply refusal_for(const Caller& caller, std::string_view id, const Error& error);
  Reply take_step(const Caller& caller, const OpenSession& open, const Json& body,
                  steps::Patience patience, const OutputListener& listener);

  const LiveOffers& offers_;
  Scheduler& scheduler_;
  Reporter& reporter_;
};

}  // namespace policyc::gateway
