// `policyc test`: every test beneath some paths.
#pragma once

#include "compiler/driver/ceilings.h"
#include "compiler/sample/sample_job.h"
#include "compiler/testing/results.h"

namespace policyc::compiler {

struct TestRequest {
  std::vector<std::string> paths;  // files or folders
  RootChoice root{};
  std::vector<Ceiling> ceilings{};
  std::string filter{};  // part of a test's name, or of its file's
  bool is_live = false;
  bool wants_coverage = false;
  bool updates = false;
  SampleJob host{};  // with the home and the image, and no job
};

// Every policy is checked, and held against the ceilings, before any job runs.
TestRun run_tests(const TestRequest& request);

}  // namespace policyc::compiler
