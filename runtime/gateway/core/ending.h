// How a job ended, once its runtime is gone. The evidence log and the ledger of used approvals
// decide, so a gateway that was killed before it could note the answer finds the same one again.
#pragma once

#include <string>

#include "runtime/format/receipt.h"
#include "runtime/gateway/core/job_record.h"
#include "runtime/gateway/core/offer.h"

namespace policyc::gateway {

enum class Interruption : std::uint8_t { none, cancel, shutdown, crash };

struct Ending {
  // `queued` if the gateway stopped before the job started, and `running` while another process is
  // still at work on it.
  JobState state = JobState::uncertain;
  std::string detail{};
  std::string attempt{};  // whose receipt is the result, if any is
  bool accepted = false;
};

// Of an attempt that used the job's approval.
Ending ending_in(const Receipt& receipt, Interruption interruption);

// Has another `policyrun` finish what the runtime left undone. `last_words` are the runtime's, or
// say how it died.
Ending find_ending(const Offers& offers, const std::string& runtime_program,
                   const JobRecord& record, Interruption interruption,
                   const std::string& last_words);

}  // namespace policyc::gateway
