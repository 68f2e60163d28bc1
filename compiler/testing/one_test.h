// The parts of one test, against a policy that compiles.
#pragma once

#include <set>

#include "compiler/testing/job_test.h"
#include "compiler/testing/run_tests.h"
#include "compiler/testing/tested_policy.h"

namespace policyc::compiler {

struct PlannedTest {
  const PolicyTest* test;
  const TestedPolicy* file;  // that holds it
  TestedPolicy* subject;
};

// What `--update` has written in this run. A second test that names the same place only compares.
using UpdatedPlaces = std::set<std::string>;

class OneTest {
 public:
  OneTest(const PlannedTest& planned, TestedPolicy& subject, const TestRequest& request);

  void ask_questions();
  void ask_sandbox_too();
  // With null, nothing is written.
  void check_snapshot(UpdatedPlaces* updated);
  void run_job(UpdatedPlaces* updated);

  [[nodiscard]] bool has_passed() const { return result_.failures.empty(); }
  [[nodiscard]] bool was_interrupted() const { return was_interrupted_; }
  TestResult take_result() { return std::move(result_); }

 private:
  void add_failure(Span span, std::string_view message, std::string detail = "");
  Result<> write_snapshot(const std::string& name);
  bool is_first_to_write(UpdatedPlaces* updated, const Setting<std::string>& name);
  [[nodiscard]] SampleJob host() const;

  const PolicyTest& test_;
  const Sources& sources_;
  TestedPolicy& subject_;
  const TestRequest& request_;
  TestFiles files_;
  TestResult result_;
  bool was_interrupted_ = false;
};

}  // namespace policyc::compiler
