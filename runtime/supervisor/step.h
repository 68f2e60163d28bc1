// One command in a session: what the supervisor is given, and what it reports.
#pragma once

#include <array>
#include <ctime>
#include <functional>
#include <set>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/sandbox/boundary.h"
#include "runtime/supervisor/log_sink.h"

namespace policyc::supervisor {

// A process that serves a job while it runs.
class Companion {
 public:
  Companion() = default;
  Companion(const Companion&) = delete;
  Companion& operator=(const Companion&) = delete;
  virtual ~Companion() = default;

  // Negative once there is nothing more to hear.
  [[nodiscard]] virtual int descriptor() const = 0;
  // When that is readable. If it fails, the job is stopped.
  virtual Result<> attend() = 0;
  // The job is being stopped, and gets no more service during its grace.
  virtual void wind_down() = 0;
};

// What a running job has met so far.
struct Troubles {
  const std::vector<Denial>& denials;
  // The limits that it has met and survived since this was last called.
  std::function<std::vector<LimitEvent>()> take_limit_events;
};

inline constexpr std::string_view stepper_was_lost = "the process that runs its steps has ended";

// Feeds a session's first process with steps, from the loop that watches the sandbox.
class StepSource {
 public:
  using Watched = std::array<pollfd, 2>;

  StepSource() = default;
  StepSource(const StepSource&) = delete;
  StepSource& operator=(const StepSource&) = delete;
  virtual ~StepSource() = default;

  [[nodiscard]] virtual Watched wanted() const = 0;
  [[nodiscard]] virtual Instant deadline() const = 0;
  // When one of `wanted` is ready, or at the deadline. If it fails, the job is stopped.
  virtual Result<> attend(const Watched& seen, const Troubles& troubles) = 0;
  // Only then may the first process end.
  [[nodiscard]] virtual bool is_closing() const = 0;
  virtual void wind_down() = 0;
};

// A command that its sandbox has loaded. Only `Session::load` makes one, so a step cannot start
// before its program was checked.
class LoadedCommand {
 private:
  friend class Session;
  explicit LoadedCommand() = default;
};

struct Step {
  LoadedCommand command;
  LogSink& output;
  LogSink& error;
  // Asked now and then. If it fails, the job is stopped.
  std::function<Result<>()> may_continue{};
  Companion* companion = nullptr;
  // Brief work that can overlap with the job. Its refused calls wait meanwhile.
  std::function<void()> once_started{};
  StepSource* source = nullptr;
};

// The processes that had to be killed after the first one ended.
struct Interruption {
  sandbox::Survivors survivors;
  timespec first_end{};  // by the clock that stamps files
};

struct Observation {
  Termination termination;
  std::vector<Denial> denials;
  std::vector<std::size_t> latest_denials{};  // indexes of `denials`, the latest call first
  std::uint64_t unlisted_denials = 0;
  std::vector<LimitEvent> limit_events;
  Usage usage;
  bool job_has_own_filter = false;  // and so there may have been more denials
  Interruption interruption{};
  // Each path with its use, if the command `observes_paths`.
  std::set<std::pair<std::string, std::string_view>> paths_tried{};
  Result<> all_gone{};  // was it confirmed that no process is left?
};

}  // namespace policyc::supervisor
