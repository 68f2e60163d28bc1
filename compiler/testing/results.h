// What `policyc test` found. Every text here is safe to show on a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/diagnostics/report.h"

namespace policyc::compiler {

struct TestFailure {
  SourcePlace place;
  std::string message;   // one line
  std::string detail{};  // any number of lines
};

struct TestResult {
  SourcePlace place;
  std::string name;    // in parentheses for a file that cannot be tested at all
  std::string policy;  // its file
  std::size_t questions = 0;
  std::size_t live_questions = 0;  // those that were also put to the kernel
  bool has_snapshot = false;
  bool has_job = false;
  std::vector<TestFailure> failures{};
  std::vector<std::string> notes{};  // such as what `--update` wrote
};

// A rule that could be removed with no test failing.
struct UncoveredRule {
  SourcePlace place;
  std::string text;
  bool were_jobs_left_out = false;  // since without the rule they could reach more
};

struct TestRun {
  std::vector<TestResult> results{};
  std::optional<std::vector<UncoveredRule>> uncovered{};  // with `--coverage`
  std::vector<Error> problems{};  // each stands for tests that may not have run
  bool is_live = false;

  [[nodiscard]] std::size_t failed() const;
};

SourcePlace place_of(Span span, const Sources& sources);

std::string tests_as_text(const TestRun& run);
Json tests_as_json(const TestRun& run);
std::string tests_as_junit(const TestRun& run);
std::string tests_as_github(const TestRun& run);

}  // namespace policyc::compiler
