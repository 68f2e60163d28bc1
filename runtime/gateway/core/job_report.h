// What a caller is told of a job.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/receipt.h"
#include "runtime/gateway/core/job_record.h"
#include "runtime/gateway/core/offer.h"

namespace policyc {

std::optional<Receipt> read_job_receipt(const JobFolder& folder);

// The result is read from the job's folder each time, so none is held in memory.
Json report_job(const Offers& offers, const JobRecord& record);

// Takes the job's folder and the home out of a message.
std::string without_host_paths(const GatewayConfig& config, const std::string& id,
                               std::string text);

}  // namespace policyc
