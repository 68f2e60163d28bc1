// Postconditions on outputs as the inspector holds them.
#pragma once

#include "runtime/base/json_document.h"
#include "runtime/format/postcondition.h"

namespace policyc {

// What `judge` means, with numbers of any size.
PostconditionResult judge_documents(const Postcondition& condition, const JobFacts& facts,
                                    const std::map<std::string, JsonDocument>& outputs);

}  // namespace policyc
