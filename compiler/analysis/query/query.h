// What a policy does with one call, path, request or stream, and by which rule.
#pragma once

#include <string>
#include <vector>

#include "compiler/analysis/job_tree.h"
#include "compiler/diagnostics/sources.h"
#include "compiler/model/policy.h"
#include "compiler/model/question.h"

namespace policyc::compiler {

struct Answer {
  bool allowed = false;
  std::string subject;  // "socket(domain=AF_INET, …)", "read /etc/shadow"
  std::string outcome;  // "allowed", "denied with EPERM"
  Origin rule{};        // not written where no line decides
  std::string cause{};  // then this says what does
  std::string advice{};
  std::string place{};  // of a path: where it leads in the job
  bool depends_on_processes = false;
  bool is_of_verifier = false;  // only a verifier has that file of the host
};

Answer query_syscall(const Policy& policy, Architecture architecture, const SyscallData& call);
// Of a path as the job names it. Links in mounted folders are followed as they are on this host.
Answer query_path(const Policy& policy, const JobFiles& files, Access access,
                  const std::string& path);
// Of a file or folder of the host, wherever the job would find any of it.
Answer query_host_path(const JobFiles& files, Access access, const std::string& path);
// The program need not exist on this host.
Answer query_run(const Policy& policy, const JobFiles& files,
                 const std::vector<std::string>& command);
// Of a kind of step in a session. `words` are as for `check_step_words`.
Result<Answer> query_step(const Policy& policy, const std::vector<std::string>& words);

// `address` is what the host resolves to. A URL that the broker would refuse to read is denied.
Result<Answer> query_request(const Policy& policy, const std::string& method,
                             const std::string& url, const std::optional<std::string>& address);
// `place` is "HOST:PORT".
Result<Answer> query_stream(const Policy& policy, const std::string& place,
                            const std::optional<std::string>& address);

// By its name alone. Its age, advisories and digest are known only when a job asks for it.
Result<Answer> query_package(const Policy& policy, const std::string& purl);

std::string answer_text(const Answer& answer, const Sources& sources);

}  // namespace policyc::compiler
