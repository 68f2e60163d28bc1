// The sandboxes of an attempt, and those steps in making them that need no request.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/acceptance/acceptance.h"
#include "runtime/steps/stepper_start.h"
#include "runtime/supervisor/network/broker_run.h"
#include "runtime/supervisor/session.h"

namespace policyc::runner {

// Once the job's is closed, its files are still there to be judged.
struct Sandboxes {
  Sandboxes(sandbox::HostTerms terms, supervisor::StopRequests& stop_requests)
      : supervisor{std::move(terms), stop_requests} {}

  supervisor::Supervisor supervisor;
  acceptance::Inspector inspector{supervisor};
  std::unique_ptr<supervisor::Session> job{};
  std::optional<supervisor::BrokerRun> broker{};
  std::vector<Fd> broker_listeners{};
  steps::StepperLink stepper{};
  std::optional<supervisor::LoadedCommand> started_early{};  // a session's stepper
  acceptance::ApprovedInputs approved_inputs{};

  // `bundle` must outlive the sandboxes.
  Result<> open_job(const Bundle& bundle, const std::string& image_root,
                    std::map<std::string, std::string> layer_roots, bool is_session);
  // Also takes the listeners.
  Result<supervisor::LoadedCommand> load(const sandbox::JobCommand& command, bool is_session);
  // Does nothing if the bundle needs none, or it is there already.
  Result<> prepare_broker(const Bundle& bundle, const HostSettings& settings);
};

// With the job's name and the host's caches. The caller adds the rest, and has checked `guest`.
sandbox::HostTerms host_terms(const Home& home, const std::string& attempt,
                              const std::optional<Digest>& guest);

}  // namespace policyc::runner
