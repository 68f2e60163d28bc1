// Getting a session's stepper running and connected, which needs nothing of the session's request.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/frame_link.h"
#include "runtime/sandbox/boundary.h"

namespace policyc::steps {

// The runtime's own files go into the sandbox, and the stepper is its command.
Result<sandbox::JobCommand> stage_stepper(const SessionRule& rule, sandbox::Sandbox& sandbox);
sandbox::Listener stepper_listener();

// The host's end of the connection.
struct StepperLink {
  Fd listener{};  // the socket of `stepper_listener`, until the stepper has connected
  FrameLink frames{};
  bool has_interpreter = false;  // as the first task

  // Once the listener is readable.
  Result<> accept();
  // Only if the interpreter has something to preload, and its start can read no file of a request.
  Result<> preload_early(const Bundle& bundle);
};

// May the stepper run before the request's files are there, and the broker serves it?
bool may_start_early(const Bundle& bundle);
// The installed files that `stage_stepper` copies.
std::vector<std::string> stepper_files(const SessionRule& rule);

}  // namespace policyc::steps
