// What a sandbox tells the supervisor about a running job. These are plain values, so that they
// mean the same whether they came over a socket or out of a virtual machine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "runtime/base/units.h"
#include "runtime/format/mount_table.h"
#include "runtime/rules/syscalls/bpf.h"

namespace policyc::sandbox {

// How the job's first process ended.
struct ProcessEnd {
  bool signalled = false;
  int code = 0;  // the exit code or the signal
  Duration elapsed{};
};

// The processes that outlived the first one and its grace.
struct Survivors {
  std::map<std::string, std::uint64_t> commands{};  // how many ran each
  std::set<std::string> open_outputs{};             // written; relative to /out, or whole in /in
  bool is_incomplete = false;                       // they may have had others open

  [[nodiscard]] bool any() const { return !commands.empty() || is_incomplete; }
};

// What a job does in a virtual machine, where the host cannot see it.
struct GuestUsage {
  Size held{};  // of memory
  Size peak{};
  std::uint64_t kills = 0;  // for memory
  std::uint64_t attempts_to_leave = 0;
  bool operator==(const GuestUsage&) const = default;
};

// All that process 1 has reported so far. No report takes back an earlier one, but for what is held
// now.
struct JobState {
  std::optional<ProcessEnd> first_end{};
  // The kernel killed a process for a call, which is `fatal_call` if that could be read.
  bool was_killed_for_call = false;
  std::optional<SyscallData> fatal_call{};
  Survivors survivors{};
  std::uint64_t peak_processes = 0;  // where process 1 counts them, and not a cgroup
  GuestUsage in_guest{};
  bool is_empty = false;  // no process of the job is left
  Duration life{};        // until then
  bool is_lost = false;   // the sandbox ended, or spoke nonsense, before it was empty

  [[nodiscard]] bool is_over() const { return is_empty || is_lost; }
};

// `Sandbox::state` has news.
struct StateChanged {};

enum class Stream : std::uint8_t { output, error };

struct Printed {
  Stream stream = Stream::output;
  std::string bytes;
};

// A call that the filter did not let through. It waits until it is answered or the job is killed.
struct RefusedCall {
  std::uint64_t id = 0;
  SyscallData call;
  std::uint64_t missed_before = 0;  // refused calls that a signal took back before they were seen
};

struct CallAnswer {
  std::uint32_t error_number = 0;
  bool lets_continue = false;  // only for a call that the bundle's filter allows
};

// Refused calls that a signal took back before they were seen.
struct MissedCalls {
  std::uint64_t count = 0;
  bool answers_request = false;  // this is what `Sandbox::count_missed_calls` asked for
};

// Only for a command with `observes_paths`.
struct PathTried {
  std::string path;
  std::string_view use;  // "examine", "read", "list", "write" or "execute"
};

using Event = std::variant<StateChanged, Printed, RefusedCall, MissedCalls, PathTried>;

// A limit that is not the policy's, but that of a cgroup in which the runtime was started.
struct OuterLimit {
  std::string cgroup{};  // empty if it is the host's own, or that of a cgroup that cannot be seen
  std::uint64_t allowed = 0;
};

// What a job has used so far.
struct ResourceUsage {
  Duration cpu_time{};
  Size peak_memory;
  bool out_of_memory = false;      // for either of the next two causes
  bool is_over_memory = false;     // it held more than its limit, and the kernel did nothing
  std::uint64_t memory_kills = 0;  // by the kernel
  std::uint64_t peak_processes = 0;
  bool out_of_processes = false;
  // Set if that, and not the policy's, is the limit that was met.
  std::optional<OuterLimit> outer_memory{};
  std::optional<OuterLimit> outer_processes{};
};

// Says which limit from outside the policy was met, if one was.
std::optional<std::string> outer_limit_met(const ResourceUsage& usage);

struct FolderAmount {
  Size size;  // in whole pages
  std::uint64_t files = 0;
};

// Of a scratch folder, a writable input or /out.
struct FolderUsage {
  const Mount* mount = nullptr;
  FolderAmount allowed;
  FolderAmount held;
};

}  // namespace policyc::sandbox
