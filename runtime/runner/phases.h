// What the phases of `run_job` share, and what each hands to the next.
//
// A phase never fails. One that meets an error returns what it had learnt until then, with the
// error, and the later phases pass that on. So a refusal gets its receipt as any other end does.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/random.h"
#include "runtime/evidence/journal.h"
#include "runtime/runner/destinations.h"
#include "runtime/runner/job.h"
#include "runtime/runner/receipt_of.h"
#include "runtime/runner/sandboxes.h"

namespace policyc::runner {

inline std::string new_attempt_id() { return random_hex(8); }

// What this process holds from an attempt's start to its end.
struct Attempt {
  const RunOptions& options;
  std::string id = new_attempt_id();
  Timestamp started = current_time();
  supervisor::StopRequests stop_requests{};
  Destinations destinations{options};
  Fd steps{};                                  // a session's socket, unless that is standard input
  std::optional<evidence::Journal> journal{};  // once there is anything that a crash would leave
  std::vector<std::string> cgroups{};          // of sandboxes that were made before the journal
  std::vector<std::string> failures{};         // these two are for the RunOutcome
  std::vector<std::string> warnings{};
};

struct Admitted {
  HostSettings settings{};
  admission::JobIdentity identity{};
  Result<admission::AdmittedJob> job{};  // or why it is refused
  admission::JobImages images{};
};

struct Supervised {
  Receipt receipt_at_start{};  // see `admitted_receipt`
  bool has_used_approval = false;
  acceptance::Observed observed{};
  Cleanup cleanup{};                       // of the job, its broker and its credentials
  Redactor redactor{};                     // knows every secret that was issued
  std::unique_ptr<Sandboxes> sandboxes{};  // none unless the job started
};

// These two are in job.cpp. The second runs the other four phases. `prepared` may be null.
Admitted admit(Attempt& attempt);
RunOutcome run_admitted(Attempt& attempt, const Admitted& admitted,
                        std::unique_ptr<Sandboxes> prepared);

// In supervise.cpp. Makes the sandbox unless it is `prepared`, uses the approval, runs the job, and
// destroys the sandbox.
Supervised supervise(Attempt& attempt, const Admitted& admitted,
                     std::unique_ptr<Sandboxes> prepared);

// In record.cpp. Logs the signed receipt, and then publishes the outputs.
RunOutcome record(Attempt& attempt, const HostSettings& settings, const Supervised& run,
                  acceptance::Judgement judged, std::vector<Cause> causes, Cleanup cleanup);

}  // namespace policyc::runner
