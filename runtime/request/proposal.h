// From "run this command on those files" to a request: the exact bytes that would run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/format/request.h"
#include "runtime/request/gather.h"

namespace policyc {

// Paths are files or folders on this machine.
struct Proposal {
  std::vector<std::string> command;
  std::optional<std::string> code{};
  std::map<std::string, std::vector<std::string>> inputs{};
  std::optional<std::string> standard_input{};
  std::optional<Duration> lifetime{};           // by default, the longest that the policy allows
  std::optional<std::string> host{};            // a host key's id; none for any host
  std::optional<Digest> image{};                // by default, the one that the policy names
  std::optional<Digest> guest{};                // by default, the one that the home built last
  std::map<std::string, std::string> layers{};  // each a digest, or the id of the job that made it
  std::optional<std::string> home{};            // as `--home` gives it; opened only if it is needed
  std::string requester{};
  std::optional<ProposalOrigin> origin{};
  std::string reason{};
  // In place of `standard_input`, for a process that becomes the runner.
  bool takes_own_input = false;
  bool opens_session = false;  // in place of a command
};

struct JobFiles {
  Gathered code;
  std::map<std::string, Gathered> inputs;
  std::optional<Gathered> standard_input;  // one file, which is also its location
};

struct FrozenJob {
  Request request;
  FileLocations locations;
  std::vector<std::string> notes;  // about files that were left out
};

// The stored tree of the image that the job would run on. Empty for the host's files.
Result<std::string> image_root_of(const Proposal& proposal, const Bundle& bundle);

// What can be judged before any file is read.
Result<> check_proposal(const Proposal& proposal, const Bundle& bundle);

// An error has a system_code if a file could not be read, and none if the proposal breaks a rule.
Result<FrozenJob> freeze_job(const Proposal& proposal, const Bundle& bundle,
                             const Digest& bundle_digest, Timestamp now);
// For a proposal that has passed `check_proposal`, and whose `files` are gathered already.
Result<FrozenJob> freeze_job(const Proposal& proposal, JobFiles files, const Bundle& bundle,
                             const Digest& bundle_digest, Timestamp now);

}  // namespace policyc
