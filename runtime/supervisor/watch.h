// A running job, from its start until none of its processes is left.
#pragma once

#include <functional>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/sandbox/boundary.h"
#include "runtime/supervisor/log_sink.h"
#include "runtime/supervisor/stop_requests.h"
#include "runtime/acceptance/torn_outputs.h"

namespace policyc::supervisor {

class PathLog;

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

struct WatchedJob {
  const Bundle& bundle;
  sandbox::Sandbox& sandbox;
  sandbox::SealedSandbox& sealed;
  LogSink& output;
  LogSink& error;
  StopRequests& stop_requests;
  // Asked now and then. If it fails, the job is stopped.
  std::function<Result<>()> may_continue{};
  Companion* companion = nullptr;
  PathLog* paths = nullptr;
  // Brief work that can overlap with the job. Its denied calls wait meanwhile.
  std::function<void()> once_started{};
};

struct Observation {
  Termination termination;
  std::vector<Denial> denials;
  std::uint64_t unlisted_denials = 0;
  std::vector<LimitEvent> limit_events;
  Usage usage;
  bool job_has_own_filter = false;  // and so there may have been more denials
  Interruption interruption{};
  Result<> all_gone{};  // was it confirmed that no process is left?
};

// Fails only if the job did not start.
Result<Observation> start_and_watch(const WatchedJob& job);

}  // namespace policyc::supervisor
