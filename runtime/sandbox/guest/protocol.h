// What the host and a sandbox's process 1 say to each other, behind every boundary.
//
//   host        process 1
//   task     →                 what to run, and under which filter; gVisor may get one with no
//                              program first
//            ←  ready          nothing is left to do but execute it
//   start    →
//            ←  started        from here on the job runs, and may have taken process 1 over
//   begin, terminate, clear →
//            ←  ended, survivor, …, emptied
//
// Process 1 is a program of its own, and the task is all that it learns from the host. So it holds
// no secret, and the host keeps only a bounded part of what it says.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/format/contracts.h"
#include "runtime/format/syscall_filter.h"
#include "runtime/sandbox/events.h"
#include "runtime/sandbox/guest/channel.h"

namespace policyc::sandbox {

// NOLINTNEXTLINE(performance-enum-size): any number that a hostile sender makes up must fit
enum class GuestSignal : int {
  failed,
  // From the host.
  descriptor,  // part of the task: the descriptor for number `value`
  task,        // a piece of the encoded task; `value` is set if more follow
  start,       // with `value` set, the job's time does not count until `begin`
  begin,
  terminate,  // send SIGTERM
  clear,      // send SIGKILL, and if `value` is set, first list who gets it
  // From process 1.
  ready,        // with the entry program, open as the job will find it
  started,      // with the descriptor on which refused calls arrive, and the boundary's own text
  processes,    // a new peak
  fatal_call,   // the kernel killed for a call, whose SyscallData may be the text
  ended,        // the first process's wait status, and its life in ms as text
  survivor,     // a command, with `value` set if its files could not be examined
  open_output,  // a path in /out or /in that a survivor had open for writing
  emptied,      // no process of the job is left, after as many ms as the text says
  usage,        // the text is a GuestUsage
};

using GuestChannel = Channel<GuestSignal>;
using GuestMessage = Message<GuestSignal>;

// The descriptors that process 1 starts with. 0 to 2 are the job's streams.
inline constexpr int shared_descriptor = 3;  // kept free for the one that a helper is lent
inline constexpr int guest_channel_descriptor = 4;
inline constexpr int first_boundary_descriptor = 5;  // these mean what each boundary says
inline constexpr int boundary_descriptor_count = 3;

// Among a task's descriptors, the program, if that is the host's.
inline constexpr int host_program_number = -1;

struct GuestTask {
  std::string program;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // "NAME=value"
  std::string workdir;
  Limits limits;
  SyscallFilter filter;  // without `dangerous`, and without the text of its refusals
  bool observes_paths = false;
};

struct ReceivedTask {
  GuestTask task;
  std::map<int, Fd> descriptors;
};

std::string encode_task(const GuestTask& task);
Result<> send_task(const GuestChannel& channel, std::string_view encoded,
                   const std::map<int, int>& descriptors);
Result<ReceivedTask> receive_task(const GuestChannel& channel);

// The supervisor keeps the real deadlines. By this clock process 1 ends a job a little later, even
// if the supervisor is suspended.
class JobClock {
 public:
  JobClock() = default;  // one that never runs out
  JobClock(const Limits& limits, const GuestMessage& start);

  void begin();
  [[nodiscard]] bool has_run_out() const;
  // For `ended` and `emptied`.
  [[nodiscard]] std::string elapsed_text() const;

 private:
  Duration longest_life_{};
  Instant started_ = monotonic_time();
  bool is_running_ = false;
};

inline constexpr std::size_t listed_survivor_limit = 100;
inline constexpr std::size_t listed_open_output_limit = 10'000;

// The host's reading of a message that came after `started`. One that makes no sense loses the
// sandbox.
void take_report(JobState& state, const GuestMessage& message);

}  // namespace policyc::sandbox
