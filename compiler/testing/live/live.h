// Holds the compiler's answers against the kernel's.
#pragma once

#include "compiler/analysis/query/answerer.h"
#include "compiler/sample/sample_job.h"

namespace policyc::compiler {

struct LiveAnswer {
  bool was_asked = false;
  std::string disagreement{};  // what the sandbox did, if that is not what the compiler said
};

// One for each question. Fails if there is no sandbox to ask.
Result<std::vector<LiveAnswer>> ask_sandbox(const Policy& policy, Answerer& answerer,
                                            const std::vector<TestedQuestion>& questions,
                                            const SampleJob& host);

}  // namespace policyc::compiler
