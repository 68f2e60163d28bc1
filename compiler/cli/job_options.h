// The options that describe a job, which `request` and `run` share.
#pragma once

#include <vector>

#include "runtime/base/command_line.h"
#include "runtime/format/envelope.h"
#include "runtime/request/proposal.h"

namespace policyc::compiler {

std::vector<Option> with_job_options(std::vector<Option> others);
Result<std::map<std::string, std::vector<std::string>>> given_inputs(const Arguments& arguments);
Result<Proposal> read_proposal(const Arguments& arguments);
// The unsigned request. Prints the notes about files that were left out, unless --quiet.
Envelope announce_request(const FrozenJob& job, const Arguments& arguments);

}  // namespace policyc::compiler
