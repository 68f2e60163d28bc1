// Whether a postcondition holds of a job that has ended.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/base/json_document.h"
#include "runtime/format/postcondition.h"

namespace policyc {

// What the runtime observed of a job.
struct JobFacts {
  std::int64_t exit_code = 0;
  std::uint64_t denials = 0;
  std::uint64_t network_requests = 0;
};

// A missing field or a value of the wrong kind fails the condition, under `not` too.
PostconditionResult judge(const Postcondition& condition, const JobFacts& facts,
                          const std::map<std::string, Json>& outputs);
// The same for outputs as the inspector holds them, with numbers of any size.
PostconditionResult judge_documents(const Postcondition& condition, const JobFacts& facts,
                                    const std::map<std::string, JsonDocument>& outputs);

}  // namespace policyc
