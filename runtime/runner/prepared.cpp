// Preparing decides nothing. When the order comes, its request is admitted as any other is. The
// sandboxes then serve only if they are what this very admission would have made. If they are not,
// or could not be made, the job gets new ones, and so a mistake here can cost only time.
#include "runtime/runner/prepared.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include <fcntl.h>
#include "runtime/base/parts.h"
#include "runtime/base/path.h"
#include "runtime/runner/link/runner_link.h"
#include "runtime/runner/phases.h"
#include "runtime/runner/waiting_note.h"
#include "runtime/sandbox/boundaries/boundaries.h"
#include "runtime/secrets/secret_sources.h"
#include "runtime/steps/step_plan.h"
#include "runtime/supervisor/network/job_network.h"

namespace policyc::runner {
namespace {

constexpr int gateway_socket = STDIN_FILENO;
constexpr Duration look_interval = seconds(1);
// This bounds how old the modules that an interpreter has preloaded can be.
constexpr Duration longest_idle = std::chrono::minutes(5);

// A sandbox does not see what the host mounts or unmounts later.
std::string mounts_beneath_sources(const Bundle& bundle, const PrivateFiles& files) {
  std::string text;
  for (const HostMount& mount : files.mounts().all()) {
    const auto holds_it = [&](const Mount& it) {
      return is_tree(it) && is_within(mount.point, it.source);
    };
    if (std::ranges::any_of(bundle.mounts, holds_it))
      add_part(text, joined_parts({mount.device, mount.root, mount.point}));
  }
  return text;
}

class PreparedAttempt {
 public:
  explicit PreparedAttempt(const PrepareOptions& options)
      : wanted_(options),
        options_{.home = options.home, .submission = {.bundle_path = options.bundle_path}} {}
  PreparedAttempt(const PreparedAttempt&) = delete;
  PreparedAttempt& operator=(const PreparedAttempt&) = delete;
  ~PreparedAttempt() { discard(); }

  Result<std::optional<RunOutcome>> run() {
    remove_abandoned_sandboxes(home());
    TRY(attempt_.stop_requests.defer_signals());
    if (!prepare()) give_up();
    if (sandboxes_ && !sandboxes_->started_early) send_news(gateway_socket, News::ready);
    auto received = TRY(await_order());
    if (!received) return std::nullopt;
    return carry_out(std::move(*received));
  }

 private:
  Result<> prepare() {
    for (const std::string& path : {home().settings(), home().trust(), wanted_.bundle_path})
      watch(path);
    const HostSettings settings = TRY(read_host_settings(home()));
    secrets::scrub_secret_variables(settings);
    admitted_ = TRY(admission::admit_bundle(home(), settings, options_.submission));
    admitted_.bundle = supervisor::with_network_variables(std::move(admitted_.bundle));
    const Bundle& bundle = admitted_.bundle;
    if (wanted_.is_session) TRY(check_has_sessions(bundle));
    watch_programs();
    if (needs_guest(bundle)) {
      watch(home().image_names());
      guest_ = TRY(latest_guest(home()));
    }
    // Its lock is not kept, so that a sandbox which only waits keeps no image from being removed.
    const auto images = TRY(admission::JobImages::open(
        home(), {.image = bundle.image_digest, .guest = guest_}, bundle));
    image_root_ = images.root_of(bundle.image_digest);
    allows_degraded_ = settings.allow_degraded;

    sandboxes_ = std::make_unique<Sandboxes>(waiting_terms(), attempt_.stop_requests);
    TRY(sandboxes_->open_job(bundle, image_root_, {}, wanted_.is_session));
    TRY(sandboxes_->prepare_broker(bundle, settings));
    // A session would hold the inspector's sandbox for its whole life.
    if (!wanted_.is_session && !bundle.outputs.empty()) TRY(sandboxes_->inspector.warm_up());
    TRY(sandboxes_->job->sandbox().warm_up(wanted_.likely_program));
    return wanted_.is_session && steps::may_start_early(bundle) ? start_stepper() : Result<>();
  }

  sandbox::HostTerms waiting_terms() {
    sandbox::HostTerms terms = host_terms(home(), attempt_.id, guest_);
    terms.private_paths = admitted_.private_paths;
    terms.allow_degraded = allows_degraded_;
    terms.waits = true;
    terms.announce = [this](const std::vector<std::string>& cgroups) -> Result<> {
      attempt_.cgroups = cgroups;
      note_ = TRY(WaitingNote::create(home(), attempt_.id, cgroups));
      return {};
    };
    return terms;
  }

  Result<> start_stepper() {
    sandbox::JobCommand command =
        TRY(steps::stage_stepper(*admitted_.bundle.session, sandboxes_->job->sandbox()));
    command.starts_early = true;
    sandboxes_->started_early = TRY(sandboxes_->load(command, true));
    return sandboxes_->job->start_early(*sandboxes_->started_early);
  }

  void watch(const std::string& path) { watched_files_[path] = file_version(AT_FDCWD, path); }

  // Those that run in the sandboxes before the order, or are hashed.
  void watch_programs() {
    const Bundle& bundle = admitted_.bundle;
    std::vector<std::string> paths = sandbox::boundary_of(bundle.boundary).installed_files();
    const auto add = [&](const auto& more) { std::ranges::copy(more, std::back_inserter(paths)); };
    if (!wanted_.likely_program.empty()) paths.push_back(wanted_.likely_program);
    if (!bundle.outputs.empty()) add(supervisor::helper_files("inspector"));
    if (bundle.broker.needs_broker()) add(supervisor::helper_files("broker"));
    if (wanted_.is_session) add(steps::stepper_files(*bundle.session));
    if (wanted_.is_session && !bundle.session->preload.empty())
      add(steps::interpreter_task(bundle).programs);
    for (const std::string& path : paths) watch(path);
  }

  [[nodiscard]] bool has_changed(const std::string& watched) const {
    return file_version(AT_FDCWD, watched) != watched_files_.at(watched);
  }

  [[nodiscard]] bool has_gone_stale() const {
    return monotonic_time() >= made_ + longest_idle ||
           std::ranges::any_of(watched_files_,
                               [this](const auto& file) { return has_changed(file.first); });
  }

  Result<std::optional<ReceivedOrder>> await_order() {
    for (bool has_said_stale = false;;) {
      std::array<pollfd, 3> watched{
          {{gateway_socket, POLLIN, 0},
           {attempt_.stop_requests.descriptor(), POLLIN, 0},
           {sandboxes_ ? sandboxes_->stepper.listener.get() : -1, POLLIN, 0}}};
      if (!sandboxes_) {
        poll(watched.data(), watched.size(), static_cast<int>(look_interval.count()));
      } else if (!watch_sandbox(watched)) {
        give_up();
      }
      if (watched[0].revents != 0) return receive_order(gateway_socket);
      if (attempt_.stop_requests.check()) return std::nullopt;
      if (has_said_stale || !has_gone_stale()) continue;
      discard();
      has_said_stale = true;
      send_news(gateway_socket, News::stale);
    }
  }

  Result<> watch_sandbox(std::array<pollfd, 3>& watched) {
    TRY(sandboxes_->job->watch_early(monotonic_time() + look_interval, watched));
    if (watched[2].revents == 0) return {};
    TRY(sandboxes_->stepper.accept());
    TRY(sandboxes_->stepper.preload_early(admitted_.bundle));
    send_news(gateway_socket, News::ready);
    return {};
  }

  [[nodiscard]] bool fits(const Admitted& admitted) {
    if (!sandboxes_ || !admitted.job) return false;
    const admission::AdmittedJob& job = *admitted.job;
    return admitted.identity.bundle_digest == admitted_.digest &&
           job.request.opens_session == wanted_.is_session && job.request.layers.empty() &&
           job.request.guest == guest_ && job.bundle.mounts == admitted_.bundle.mounts &&
           job.private_paths == admitted_.private_paths &&
           admitted.settings.allow_degraded == allows_degraded_ &&
           admitted.images.root_of(job.request.image) == image_root_ && !has_gone_stale() &&
           mounts_beneath_sources(job.bundle, job.private_files) ==
               mounts_beneath_sources(admitted_.bundle, admitted_.private_files) &&
           (!sandboxes_->broker || sandboxes_->broker->is_current(admitted.settings)) &&
           sandboxes_->supervisor.wake();
  }

  RunOutcome carry_out(ReceivedOrder received) {
    RunOrder& order = received.order;
    options_.submission.request_path = std::move(order.request);
    options_.out = std::move(order.out);
    options_.receipt_file = std::move(order.receipt);
    options_.stdout_file = std::move(order.standard_output);
    options_.stderr_file = std::move(order.standard_error);
    options_.takes_steps = static_cast<bool>(received.steps);
    attempt_.steps = std::move(received.steps);
    attempt_.started = current_time();

    if (has_changed(wanted_.bundle_path)) options_.submission.read_ahead.reset();
    const Admitted admitted = admit(attempt_);
    if (fits(admitted)) {
      send_news(gateway_socket, News::used);
    } else {
      discard();
    }
    RunOutcome outcome = run_admitted(attempt_, admitted, std::move(sandboxes_));
    if (note_ && outcome.receipt.cleanup_confirmed) note_->remove();
    return outcome;
  }

  // The job that comes will meet the same cause, and report it.
  void give_up() {
    discard();
    send_news(gateway_socket, News::failed);
  }

  void discard() {
    if (!sandboxes_) return;
    sandboxes_->broker.reset();
    sandboxes_->inspector.close();
    sandboxes_->job.reset();
    if (note_ && sandboxes_->supervisor.cleanup()) note_->remove();
    note_.reset();
    sandboxes_.reset();
    // New sandboxes must not meet a cgroup that could not be removed.
    attempt_.id = new_attempt_id();
  }

  [[nodiscard]] const Home& home() const { return options_.home; }

  const PrepareOptions& wanted_;
  RunOptions options_;
  Attempt attempt_{options_};
  Instant made_ = monotonic_time();
  std::map<std::string, std::string> watched_files_;  // each path's version
  admission::AdmittedBundle admitted_;
  std::string image_root_;
  std::optional<Digest> guest_;
  bool allows_degraded_ = false;
  std::optional<WaitingNote> note_;
  std::unique_ptr<Sandboxes> sandboxes_;  // they refer to the bundle
};

}  // namespace

Result<std::optional<RunOutcome>> run_prepared(const PrepareOptions& options) {
  return PreparedAttempt(options).run();
}

}  // namespace policyc::runner
