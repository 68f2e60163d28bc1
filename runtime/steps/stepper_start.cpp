#include "runtime/steps/stepper_start.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

#include "runtime/base/hasher.h"
#include "runtime/base/libexec.h"
#include "runtime/base/path.h"
#include "runtime/steps/step_plan.h"

namespace policyc::steps {
namespace {

Result<> stage_own_file(sandbox::Sandbox& sandbox, std::string_view name,
                        const std::string& source) {
  const Fd file = TRY(open_file(source, O_RDONLY));
  return sandbox.stage(join_path(session_folder, name), name == stepper_name,
                       [&](int sink) -> Result<> {
                         TRY(measure_file(file.get(), {largest_quantity}, sink));
                         return {};
                       });
}

// It may be a list of paths, or hold one among other words. Too many matches cost only time.
bool mentions_request_files(std::string_view text) {
  return text.contains("/code") || text.contains("/in/") || text.ends_with("/in") ||
         text.contains("/in:");
}

}  // namespace

Result<sandbox::JobCommand> stage_stepper(const SessionRule& rule, sandbox::Sandbox& sandbox) {
  TRY(stage_own_file(sandbox, stepper_name, TRY(find_helper_program(stepper_name))));
  if (rule.interpreter != Interpreter::none)
    TRY(stage_own_file(sandbox, driver_name(rule.interpreter),
                       TRY(libexec_path(driver_name(rule.interpreter)))));
  return sandbox::JobCommand{.arguments = {"policyc-stepper"},
                             .program = join_path(session_folder, stepper_name)};
}

std::vector<std::string> stepper_files(const SessionRule& rule) {
  return {find_helper_program(stepper_name).value_or(""),
          libexec_path(driver_name(rule.interpreter)).value_or("")};
}

sandbox::Listener stepper_listener() { return {stepper::host_address, stepper::host_port}; }

// No code of the job exists yet, so the first connection is the stepper's.
Result<> StepperLink::accept() {
  Fd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  const int on = 1;
  if (!socket || setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
    return fail_errno("cannot reach the process that runs its steps");
  listener.reset();
  frames = FrameLink(std::move(socket), {stepper::chunk_size});
  return {};
}

Result<> StepperLink::preload_early(const Bundle& bundle) {
  if (bundle.session->preload.empty()) return {};
  const stepper::TaskSpec task = interpreter_task(bundle);
  if (mentions_request_files(task.workdir) ||
      std::ranges::any_of(bundle.session->preload, mentions_request_files) ||
      std::ranges::any_of(task.environment, mentions_request_files))
    return {};
  has_interpreter = true;
  stepper::queue(frames, stepper::Signal::start, 1, encode_spec(task));
  return frames.flush(Blocking::yes);
}

// Programs read the broker's certificate when they start, and it is made for each job.
bool may_start_early(const Bundle& bundle) {
  const std::string& workdir = bundle.process.workdir;
  const auto is_above_workdir = [&](const Mount& mount) {
    return (mount.kind == MountKind::code || mount.kind == MountKind::input) &&
           mount.path != workdir && is_within(workdir, mount.path);
  };
  return !bundle.broker.needs_broker() && std::ranges::none_of(bundle.mounts, is_above_workdir);
}

}  // namespace policyc::steps
