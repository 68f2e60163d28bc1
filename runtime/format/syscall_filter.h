// A bundle's syscall rules: what the kernel loads, and how the supervisor answers and explains.
//
// `loaded` lets allowed calls through and hands every denied or killing call to the supervisor
// (SECCOMP_RET_USER_NOTIF); only a foreign architecture or an x32 number is killed by the kernel.
// The supervisor interprets `answers` on the call, and gets an index into `refusals`.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/rules/syscalls/bpf.h"

namespace policyc {

enum class RefusalCause : std::uint8_t { rule, by_default, unknown_number };

struct Refusal {
  RefusalCause cause = RefusalCause::rule;
  bool kills = false;
  std::uint32_t error_number = 0;  // unless it kills
  std::string rule{};              // empty where no line of the policy decides
  std::string reason{};
  bool operator==(const Refusal&) const = default;
};

struct SyscallFilter {
  BpfProgram loaded;
  BpfProgram answers;  // never loaded, so it may be longer than the kernel allows
  std::vector<Refusal> refusals;
  BpfProgram dangerous;  // "allows" the calls that need a reason; a denial of one raises an alert
  bool operator==(const SyscallFilter&) const = default;
};

}  // namespace policyc
