// A job's receipt as the evidence log has it. receipt.json in the job's folder is only a copy,
// which saves searching the log and outlasts `policyrun prune`.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/receipt.h"
#include "runtime/gateway/core/job_record.h"
#include "runtime/gateway/core/offer.h"

namespace policyc::gateway {

// Nothing unless this host signed it, for this job's request, and wrote it to the log.
std::optional<Receipt> read_receipt_copy(const Offers& offers, const JobRecord& record);
// From the copy, or else from the log, and then the copy is mended.
Result<std::optional<Receipt>> find_job_receipt(const Offers& offers, const JobRecord& record,
                                                const std::string& attempt);

}  // namespace policyc::gateway
