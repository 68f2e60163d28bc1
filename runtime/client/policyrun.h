// Driving `policyrun` from another process. A RunCommand says what to run, and there are three ways
// to run it: in this process's place (`policyc run`), in the foreground (`policyc learn`), and in
// the background (the gateway).
//
//   const Policyrun policyrun = TRY(Policyrun::find());
//   RunCommand command{.job = TRY(self_approve_in_folder(bundle, request, folder))};
//   command.receipt = folder + "/receipt";
//   const Receipt receipt = TRY(policyrun.run_in_foreground(command));
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/process.h"
#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"

namespace policyc::client {

// The paths of an approved job's signed files.
struct JobFiles {
  std::string bundle;
  std::string request;
  std::optional<std::string> self_approved_key{};  // trusted in place of the home's keys
};

// Both sign with a throwaway key, whose private half is gone on return. The first leaves nothing on
// the disk, and its paths are good only for `Policyrun::replace_this_process`.
Result<JobFiles> self_approve_in_memory(Envelope bundle, Envelope request);
Result<JobFiles> self_approve_in_folder(Envelope bundle, Envelope request,
                                        const std::string& folder);

// For a session, whose steps need the key too. The paths are good while this process lives.
Result<JobFiles> self_approve_with(const PrivateKey& key, Envelope bundle, Envelope request);

// The arguments of `policyrun run`. Each member after the first is one of its options.
struct RunCommand {
  JobFiles job{};
  std::optional<std::string> home{};
  std::optional<std::string> out{};
  std::optional<std::string> receipt{};
  std::optional<std::string> standard_output{};
  std::optional<std::string> standard_error{};
  std::optional<std::string> paths_tried{};
  bool quiet = false;
  bool allow_degraded = false;
  std::optional<int> steps{};  // a session's socket, for `start_in_background`
};

// A `policyrun run` in the background. One thread at a time may use it.
class Runner {
 public:
  // Our own child. `messages` is the file to which it prints.
  Runner(ChildProcess child, Fd messages)
      : child_(std::move(child)), messages_(std::move(messages)) {}
  // One that another process started.
  explicit Runner(Fd pidfd) : adopted_(std::move(pidfd)) {}

  // It becomes readable when the runner has exited.
  [[nodiscard]] int pidfd() const { return child_ ? child_->pidfd() : adopted_.get(); }
  // The runner then stops its job, revokes its credentials and signs a receipt.
  void ask_to_stop() const;
  // The job dies with it, and `Policyrun::stop` or `reconcile` must clean up.
  void kill() const;
  // Waits for our own child, and gives its last message about its job, or else how it ended. That
  // is never empty. Gives nothing for another process's child.
  std::optional<std::string> reap();
  // In place of `reap`, for a person: how our own child ended, and all that it printed.
  Result<std::pair<ExitStatus, std::string>> finish();

 private:
  std::optional<ChildProcess> child_;
  Fd messages_;
  Fd adopted_;
};

// A `policyrun prepare`. It ends by itself once `link` is closed without an order.
struct WaitingRunner {
  Runner runner;
  Fd link;  // see runner/link/runner_link.h

  // It then behaves as a quiet `policyrun run` of the bundle and home that it was started with.
  [[nodiscard]] Result<> order(const RunCommand& command) const;
};

struct PrepareCommand {
  std::string bundle;
  std::string home;
  bool is_session = false;
  std::string likely_program{};
};

class Policyrun {
 public:
  // Beside the running program. PATH is not searched, so the two are of one release.
  static Result<Policyrun> find();
  // For a caller that would rather fail at its own start than at its first job.
  [[nodiscard]] Result<> check_runnable() const;

  // Returns only on failure.
  [[nodiscard]] Failure replace_this_process(const RunCommand& command) const;
  // Waits, and gives the receipt from `command.receipt`, which must be set. Its signature is not
  // checked. Ctrl-C stops the job, and leaves this process alive to clean up.
  [[nodiscard]] Result<Receipt> run_in_foreground(const RunCommand& command) const;
  // In a session of its own. The runner is asked to stop when the calling thread ends, however that
  // happens.
  [[nodiscard]] Result<Runner> start_in_background(const RunCommand& command) const;

  // Likewise.
  [[nodiscard]] Result<WaitingRunner> start_waiting(const PrepareCommand& command) const;
  // Differs once the installed program has changed.
  [[nodiscard]] std::string version() const;

  // Both clean up after every runner of the home that was killed. `stop` reads only the end of the
  // evidence log. `reconcile` reads it all, and so also finds a job whose running file is lost.
  [[nodiscard]] Result<> stop(const std::string& home, const std::string& job_id) const;
  [[nodiscard]] Result<> reconcile(const std::string& home) const;

 private:
  explicit Policyrun(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace policyc::client
