// Answers many questions about one policy. What they share is prepared once, when first needed.
#pragma once

#include <optional>

#include "compiler/analysis/query/query.h"
#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/policy_test.h"

namespace policyc::compiler {

class Answerer {
 public:
  // `policy` must outlive it.
  explicit Answerer(const Policy& policy) : policy_(&policy) {}

  // Fails only for a question that is malformed.
  Result<Answer> answer(const Question& question);
  // The same, except that a `denied` call must be denied whatever the arguments that it leaves out.
  // Otherwise `denied syscall socket` would pass only because no socket has the domain 0.
  Result<Answer> answer(const TestedQuestion& tested);

  const JobFiles& files();

 private:
  Answer ask_of_host(Access access, const std::string& path);

  const Policy* policy_;
  std::optional<JobFiles> files_;
  PerArchitecture<std::optional<std::map<SyscallNumber, CallRules>>> rules_by_call_;
  Solver solver_;
};

// Nothing for a question that is not about a path.
std::optional<Access> access_of(QuestionKind kind);

}  // namespace policyc::compiler
