// The probe reads one JSON task from its standard input. It prints a line of JSON for each path,
// and then a line with a number for each call. A `kill` rule ends it, so the first call without a
// line is the one that was fatal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/base/json_fields.h"
#include "runtime/rules/syscalls/bpf.h"

namespace policyc {

struct ProbeTask {
  std::vector<std::string> paths;
  // Each is a number and six arguments. JSON cannot hold 64 bits, so each argument has two halves.
  std::vector<std::vector<std::uint32_t>> calls;
  bool sees_outer_filters = false;
};

// Of a path or, if it is missing, of the nearest folder above it that is not.
struct PathSighting {
  std::string path;
  std::string error{};  // of the path that was asked for, or of opening it
  bool can_read = false;
  bool can_write = false;
  bool can_execute = false;
  bool is_empty = false;
};

void describe(auto& field, ProbeTask& task) {
  field("paths", task.paths);
  field("calls", task.calls);
  field("sees_outer_filters", task.sees_outer_filters);
}

void describe(auto& field, PathSighting& seen) {
  field("path", seen.path);
  field("error", seen.error);
  field("read", seen.can_read);
  field("write", seen.can_write);
  field("execute", seen.can_execute);
  field("empty", seen.is_empty);
}

// The upper half of a call's last argument, which few calls read.
enum class CallMark : std::uint32_t {
  canary = 0x7072'6f30,  // on getpid; fails with `let_through_errno` whatever the policy says
  dry = 0x7072'6f31,     // an allowed call fails with `let_through_errno`
  // An allowed call asks for a tracer, and so fails with ENOSYS. That yields to the errno of a
  // filter around the whole sandbox, which `dry` would hide.
  yielding = 0x7072'6f32,
};

inline constexpr std::uint32_t let_through_errno = 4001;

SyscallArguments with_mark(SyscallArguments arguments, CallMark mark);

// The kernel runs all of `loaded` on a marked call, and where that would let the call through, it
// fails instead. The few calls that the probe itself needs pass if they have no mark.
Result<BpfProgram> dry_filter(const BpfProgram& loaded);

}  // namespace policyc
