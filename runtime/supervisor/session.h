// A session is one sandbox's life. A job is a session of one step, and so is each run of the
// inspector or a verifier:
//
//   auto session = TRY(supervisor.open_helper({.bundle = bundle}));
//   TRY(session->sandbox().stage("/code/check.py", false, content));
//   const LoadedCommand command = TRY(session->load({arguments, program, digest}));
//   const Observation seen = TRY(session->run({command, output, error}));
//   TRY(session->close());
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <span>
#include "runtime/supervisor/denials.h"
#include "runtime/supervisor/step.h"
#include "runtime/supervisor/stop_requests.h"

namespace policyc::supervisor {

class Session;

// Opens the sessions of one attempt: the job's, and any number of helpers' beside it. It keeps
// the account of them all, and must outlive them.
class Supervisor {
 public:
  Supervisor(sandbox::HostTerms terms, StopRequests& stop_requests)
      : terms_(std::move(terms)), stop_requests_(stop_requests) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() = default;

  Result<std::unique_ptr<Session>> open_job(sandbox::SandboxSpec spec);
  // Its cgroups are named after the job's, so `sandbox::remove_left_cgroups` finds them by that.
  Result<std::unique_ptr<Session>> open_helper(sandbox::SandboxSpec spec);

  // For sessions that were opened before their job was known: see `Sandbox::wake`.
  bool wake();

  [[nodiscard]] StopRequests& stop_requests() const { return stop_requests_; }
  // Each control that a loaded session had to do without, once.
  [[nodiscard]] const std::vector<std::string>& degraded() const { return degraded_; }
  // The latest failure to close a session.
  [[nodiscard]] const Result<>& cleanup() const { return cleanup_; }

 private:
  friend class Session;

  Result<std::unique_ptr<Session>> open(sandbox::SandboxSpec spec, sandbox::HostTerms terms);

  sandbox::HostTerms terms_;
  StopRequests& stop_requests_;
  std::set<std::string> names_in_use_;
  std::set<Session*> open_;
  std::vector<std::string> degraded_;
  Result<> cleanup_;
};

struct ServiceEnd {
  std::optional<sandbox::ProcessEnd> end;  // none unless it ended by itself
  std::string complaints;                  // the start of its standard error
};

class Session {
 public:
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // For staging, listeners, protections and snapshots.
  [[nodiscard]] sandbox::Sandbox& sandbox() const { return *sandbox_; }
  Result<LoadedCommand> load(const sandbox::JobCommand& command);
  // Starts the step, and watches it until none of its processes is left. Fails only if it did not
  // start.
  Result<Observation> run(const Step& step);

  // For a command that `starts_early`. `run` then goes on from where it has got to.
  Result<> start_early(LoadedCommand command);
  // For a sandbox that waits. Answers refused calls until one of `others` is ready, or the
  // deadline. Fails if it ends, or does anything that only a running job can account for.
  Result<> watch_early(Instant deadline, std::span<pollfd> others);

  // For the broker, which runs unwatched beside a job. Its refused calls fail with ENOSYS.
  Result<> start_service(LoadedCommand command);
  // Kills it if it has not ended within `patience`.
  ServiceEnd end_service(Duration patience);

  // Destroys the sandbox. Its snapshots stay readable.
  Result<> close();

 private:
  friend class Supervisor;

  Session(Supervisor& supervisor, const Bundle& bundle, std::string name,
          std::unique_ptr<sandbox::Sandbox> sandbox);

  Result<> spawn();

  Supervisor& supervisor_;
  const Bundle& bundle_;
  std::string name_;  // empty once it is closed
  std::unique_ptr<sandbox::Sandbox> sandbox_;
  std::optional<DenialLedger> denials_;  // once it has started
};

// One of our own programs in libexec/policyc, with the policy that confines it.
struct Helper {
  std::string program;
  Bundle bundle;

  // It finds `task` as its standard input, and `shared` as descriptor 3.
  [[nodiscard]] Result<LoadedCommand> load_into(Session& session, std::string_view task,
                                                int shared) const;
};

// "inspector" or "broker".
Result<Helper> find_helper(std::string_view name);
// The files that `find_helper` looks at.
std::vector<std::string> helper_files(std::string_view name);

}  // namespace policyc::supervisor
