// What a caller sent, and how it becomes a frozen request in the job's own folder.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/gateway/core/offer.h"
#include "runtime/gateway/core/stored_files.h"
#include "runtime/gateway/store/job_record.h"

namespace policyc::gateway {

struct ProposedFile {
  std::optional<std::string> name;
  std::optional<std::string> text;
  std::optional<std::string> base64;
  std::optional<Digest> digest;
  std::optional<bool> executable;
  std::optional<std::string> folder;
  std::optional<std::string> path;
};

struct ProposedJob {
  std::string policy;
  std::string correlation_id;
  std::vector<std::string> command;
  std::vector<ProposedFile> code;
  std::map<std::string, std::vector<ProposedFile>> inputs;
  std::map<std::string, std::string> layers;
  std::string standard_input;
  std::string reason;
  bool opens_session = false;  // by the route or the tool, and not by a member
};

// Parsed, a JSON value of two bytes takes about a hundred, and each caller may have many calls at
// once. So both transports count a message's values before they parse it.
inline constexpr std::size_t json_value_limit = 100'000;
bool has_too_many_values(std::string_view json);

// The value as it is passed on. It is empty for one that W3C Trace Context says to ignore.
std::string read_traceparent(std::string_view value);
Result<> check_correlation_id(const std::string& id);
Result<ProposedJob> read_proposed_job(const Json& json, bool opens_session = false);

// Puts the files and the request in the job's folder, and completes `record`. An error that is the
// caller's doing has the kind `invalid_proposal`, `forbidden` or `too_large`.
Result<> freeze_proposed_job(const Offers& offers, const Caller& caller, const ProposedJob& job,
                             StoredFiles& stored, JobRecord& record);

}  // namespace policyc::gateway
