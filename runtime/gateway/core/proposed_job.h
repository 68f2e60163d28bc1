// What a caller sent, and how it becomes a frozen request in the job's own folder.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/gateway/core/job_record.h"
#include "runtime/gateway/core/offer.h"

namespace policyc::gateway {

struct ProposedFile {
  std::optional<std::string> name;
  std::optional<std::string> text;
  std::optional<std::string> base64;
  bool executable = false;
  std::optional<std::string> folder;
  std::optional<std::string> path;
};

struct ProposedJob {
  std::string policy;
  std::string correlation_id;
  std::vector<std::string> command;
  std::vector<ProposedFile> code;
  std::map<std::string, std::vector<ProposedFile>> inputs;
  std::string standard_input;
};

Result<ProposedJob> read_proposed_job(const Json& json);

// Makes the job's folder, and completes and writes `record`. An error's system_code is none for a
// mistake, EXDEV for what the caller may not read, EFBIG for too much, and else the host's trouble.
Result<> freeze_proposed_job(const Offers& offers, const Caller& caller, const ProposedJob& job,
                             JobRecord& record);

}  // namespace policyc::gateway
