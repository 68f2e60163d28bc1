// The real job of a test.
#pragma once

#include "compiler/model/policy_test.h"
#include "compiler/sample/sample_job.h"
#include "compiler/sample/test_files.h"
#include "compiler/testing/golden.h"

namespace policyc::compiler {

struct JobVerdict {
  // Empty if it passed. Otherwise what went wrong, and the line of the test that says otherwise.
  std::string message{};
  std::string detail{};
  Span line{};
  std::vector<std::string> notes{};
  bool was_interrupted = false;
};

enum class GoldenUse : std::uint8_t { compare, update };

// `host` gives the home and the image. Fails if the job could not be tried.
Result<JobVerdict> run_test_job(const TestJob& job, const TestFiles& files, const Policy& policy,
                                const ProvedBundle& proved, const SampleJob& host, GoldenUse use);

}  // namespace policyc::compiler
