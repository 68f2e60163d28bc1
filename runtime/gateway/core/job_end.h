// How a job ended, once its runner is gone. The evidence log and the home's ledger of used
// approvals decide, so a gateway that was killed before it could note the answer finds the same one
// again.
//
// receipt.json in the job's folder is only a copy of what the log has. It saves searching the log,
// and outlasts `policyrun prune`.
#pragma once

#include <optional>
#include <string>

#include "runtime/client/policyrun.h"
#include "runtime/format/receipt.h"
#include "runtime/gateway/core/active_jobs.h"
#include "runtime/gateway/core/offer.h"
#include "runtime/gateway/store/job_store.h"

namespace policyc::gateway {

struct JobEnd {
  StateChange change;  // back to `queued` if the gateway stopped before the job started
  bool is_accepted = false;
};

StateChange not_started(const std::string& reason);
StateChange cancelled_before_start();

// Nothing unless the job's host signed it, for this job's request, and wrote it to the log.
std::optional<Receipt> read_receipt_copy(const Offers& offers, const JobRecord& record);
// From the copy, or else from the log, and then the copy is mended.
Result<std::optional<Receipt>> find_job_receipt(const Offers& offers, const JobRecord& record,
                                                const std::string& attempt);

// Of an attempt that used the job's approval.
JobEnd end_from_receipt(const Receipt& receipt, Interruption interruption);
// The usual case, which is quick. Nothing unless the runner ran the job and finished its own work.
std::optional<JobEnd> end_from_receipt_copy(const Offers& offers, const JobRecord& record,
                                            Interruption interruption);
// Any other case. It has another `policyrun` finish what the runner left undone, which may take
// long. Nothing while another process is still at work on the job. `last_message` is the runner's,
// or says how it died. It waits for that process only until a second after `since`, so that jobs
// which stand in line for this call share one wait.
std::optional<JobEnd> end_from_evidence(const Offers& offers, const client::Policyrun& policyrun,
                                        const JobRecord& record, Interruption interruption,
                                        const std::string& last_message, Instant since);

// The runner that an earlier gateway started for the job, if that is still alive.
std::optional<client::Runner> find_runner(const Home& home, const std::string& id);

}  // namespace policyc::gateway
