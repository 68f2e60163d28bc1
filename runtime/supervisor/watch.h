// A running job, from its start until none of its processes is left.
#pragma once

#include <functional>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/sandbox/boundary.h"
#include "runtime/supervisor/log_sink.h"
#include "runtime/supervisor/stop_requests.h"

namespace policyc {

struct WatchedJob {
  const Bundle& bundle;
  Sandbox& sandbox;
  SealedSandbox& sealed;
  LogSink& output;
  LogSink& error;
  StopRequests& stop_requests;
  // Asked now and then. If it fails, the job is stopped.
  std::function<Result<>()> may_continue{};
};

struct Observation {
  Termination termination;
  std::vector<Denial> denials;
  std::uint64_t unlisted_denials = 0;
  std::vector<LimitEvent> limit_events;
  Usage usage;
  Result<> all_gone;  // was it confirmed that no process is left?
};

// Fails only if the job did not start.
Result<Observation> start_and_watch(const WatchedJob& job);

}  // namespace policyc
