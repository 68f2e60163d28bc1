// What a sandbox tells the supervisor about its job, from the start until no process is left.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "runtime/rules/syscalls/bpf.h"
#include "runtime/format/contracts.h"
#include "runtime/sandbox/channel.h"

namespace policyc::sandbox {

inline constexpr std::size_t listed_survivor_limit = 100;
inline constexpr std::size_t listed_open_output_limit = 10'000;

// A signal can snatch back a refused call before the supervisor has seen it, but the kernel numbers
// each one. So a thread of init waits in such a call for the whole job, and makes it again whenever
// it is answered. The gap before its new number counts what was missed.
struct Witness {
  std::uint64_t waiting_call = 0;
  std::uint64_t latest_call = 0;  // the last number that the set-up used
  std::uint64_t mark = 0;         // its fourth argument, which the job cannot know
};

// What the supervisor must know to answer a job's refused calls.
struct SupervisionTerms {
  std::optional<Witness> witness{};  // none where no call can be snatched back
  bool kernel_kills = false;         // otherwise the supervisor carries out `kill` rules
};

// How the job's first process ended.
struct ProcessEnd {
  bool signalled = false;
  int code = 0;  // the exit code or the signal
  Duration elapsed{};
};

// The processes that outlived the first one and its grace.
struct Survivors {
  std::map<std::string, std::uint64_t> commands{};  // how many ran each
  std::set<std::string> open_outputs{};             // open for writing; relative to /out
  bool is_incomplete = false;                       // they may have had others open

  [[nodiscard]] bool any() const { return !commands.empty() || is_incomplete; }
};

// The supervisor keeps the real deadlines. Init ends a job after this long even if that is
// suspended.
Duration longest_life(const Limits& limits);

struct JobState {
  std::optional<ProcessEnd> first_end{};
  // The kernel killed a process for a call, which is `fatal_call` if that could be read.
  bool was_killed_for_call = false;
  std::optional<SyscallData> fatal_call{};
  Survivors survivors{};
  bool is_empty = false;  // no process of the job is left
  Duration life{};        // until then
  bool is_lost = false;   // the sandbox ended, or spoke nonsense, before it was empty

  [[nodiscard]] bool is_over() const { return is_empty || is_lost; }
  // Under gVisor the message may be hostile, so this keeps only a bounded part of it.
  void take(const Message& message);
};

}  // namespace policyc::sandbox
