// For `policyc learn`: notes the paths that a self-approved job tries.
//
// The kernel is told to hand over calls that take a path. One continues only if the bundle's own
// filter allows it. That verdict rests on registers alone, which the job cannot change while it
// waits. The path, which it can change, is only noted and decides nothing.
#pragma once

#include <linux/seccomp.h>

#include <set>
#include <string>
#include <utility>

#include "runtime/rules/syscalls/bpf.h"

namespace policyc::supervisor {

class PathLog {
 public:
  explicit PathLog(BpfProgram filter) : enforced_(std::move(filter)) {}

  // What hands the calls over. `first_program` is the very string that init will pass to execve:
  // nobody could answer that call yet.
  static BpfProgram filter_front(const char* first_program);

  // False, with nothing done, for a call that the bundle's filter does not allow.
  bool note_and_continue(int listener, const seccomp_notif& notice, const SyscallData& call);
  // A JSON list of {"path", "use"}. A use is "examine", "read", "list", "write" or "execute".
  [[nodiscard]] std::string encode() const;

 private:
  BpfProgram enforced_;
  std::set<std::pair<std::string, std::string_view>> tried_;
};

}  // namespace policyc::supervisor
