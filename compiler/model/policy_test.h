// A `test` block's meaning. Its file names are normal, and relative to the compiled file's folder.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/model/origin.h"
#include "compiler/model/question.h"

namespace policyc::compiler {

// `allowed …` or `denied …`. A line with a list gives one for each item.
struct TestedQuestion {
  bool is_allowed = false;
  Question question;
  Origin origin;
};

enum class TestedOutcome : std::uint8_t { accepted, rejected, stopped, refused };

inline constexpr std::array<std::string_view, 4> tested_outcome_names{"accepted", "rejected",
                                                                      "stopped", "refused"};

std::string_view to_string(TestedOutcome outcome);
// `denied read "/srv/hr/pay.csv"`
std::string to_string(const TestedQuestion& tested);

struct TestJob {
  Setting<std::vector<std::string>> command;
  std::optional<Setting<std::string>> code{};
  std::map<std::string, Setting<std::vector<std::string>>> inputs{};
  Setting<TestedOutcome> outcome{};  // its origin's reason must be part of the job's
  std::optional<Setting<std::string>> golden{};
  std::optional<Setting<std::string>> standard_input{};  // a file
};

struct PolicyTest {
  std::string name;
  Origin origin;                // of the name
  Setting<std::string> policy;  // by default, the compiled file's own name
  std::vector<TestedQuestion> questions{};
  std::optional<Setting<std::string>> snapshot{};
  std::optional<TestJob> job{};
};

// One thing that a test demands of its policy: an answer, the snapshot or the job.
struct TestClaim {
  std::string policy;  // its file
  // Equal for claims that mean the same, whatever their test's name, their order or their
  // constants.
  std::string meaning;
  Origin origin;
};

// File names are joined to `folder`, so a test that moves to another folder, or to
// another file, keeps its claims.
std::vector<TestClaim> claims_of(const PolicyTest& test, const std::string& folder);

}  // namespace policyc::compiler
