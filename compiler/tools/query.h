// What a policy does with one call or one path, and by which rule.
#pragma once

#include <string>
#include <vector>

#include "compiler/diagnostics/sources.h"
#include "compiler/model/policy.h"

namespace policyc {

struct Answer {
  bool allowed = false;
  std::string subject;  // "socket(domain=AF_INET, …)", "read /etc/shadow"
  std::string outcome;  // "allowed", "denied with EPERM"
  Origin rule{};        // not written where no line decides
  std::string cause{};  // then this says what does
};

// `words` are a syscall's name or number, then its arguments: `2`, `0x10`, `-1`, `null`,
// `SOCK_STREAM|SOCK_CLOEXEC`, or by name, `domain=AF_INET`. The others are zero.
Result<Answer> query_syscall(const Policy& policy, Architecture architecture,
                             const std::vector<std::string>& words);
// Of a path as the job names it.
Result<Answer> query_path(const Policy& policy, Access access, const std::string& path);

std::string answer_text(const Answer& answer, const Sources& sources);

}  // namespace policyc
