// From an admitted job to one that has ended.
//
// An approval starts one job, once, so everything that can fail without harm comes before it is
// used, and everything that acts on the world comes after:
//
//   prepare   read the secrets, open the destinations, build and load the sandboxes
//   ───────── use the approval ─────────
//   connect   issue the secrets, start the broker, fetch
//   watch     run the job
//   end       destroy the sandboxes, and revoke the secrets
//
// A session whose stepper runs already gets its files only after the approval is used, since a
// running program could execute them.
//
// An error before the job runs is a refusal. `end` follows in either case.
#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "runtime/acceptance/changes.h"
#include "runtime/admission/single_use.h"
#include "runtime/evidence/log.h"
#include "runtime/runner/phases.h"
#include "runtime/runner/session_export.h"
#include "runtime/sandbox/boundaries/boundaries.h"
#include "runtime/secrets/credentials.h"
#include "runtime/staging/staging.h"
#include "runtime/steps/step_server.h"

namespace policyc::runner {
namespace {

using supervisor::LoadedCommand;
using supervisor::Observation;

Observation refusal(const Error& error) {
  return {.termination = {.reason = EndReason::refused, .detail = error.text()}};
}

// So that `reconcile` can find all that a crash leaves.
Result<> open_journal(Attempt& attempt, const admission::JobIdentity& identity,
                      const std::vector<std::string>& cgroups) {
  const acceptance::ExportPlace& place = attempt.destinations.export_place();
  attempt.journal = TRY(evidence::Journal::create(
      attempt.options.home, {.admitted = admitted_receipt(attempt.id, attempt.started, identity),
                             .process = getpid(),
                             .cgroups = cgroups,
                             .out = place.folder,
                             .draft = place.draft}));
  return {};
}

std::unique_ptr<Sandboxes> no_sandboxes_yet(Attempt& attempt, const Admitted& admitted) {
  sandbox::HostTerms terms =
      host_terms(attempt.options.home, attempt.id, admitted.job->request.guest);
  terms.private_paths = admitted.job->private_paths;
  terms.allow_degraded = attempt.options.allow_degraded || admitted.settings.allow_degraded;
  terms.announce = [&](const std::vector<std::string>& cgroups) {
    return open_journal(attempt, admitted.identity, cgroups);
  };
  return std::make_unique<Sandboxes>(std::move(terms), attempt.stop_requests);
}

Result<Fd> take_standard_input() {
  Fd taken(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!taken || dup2(TRY(open_file("/dev/null", O_RDONLY)).get(), STDIN_FILENO) < 0)
    return fail_errno("cannot take steps from standard input");
  return taken;
}

std::vector<Leak> printed_leaks(Destinations& destinations) {
  std::vector<Leak> leaks;
  for (const std::string& secret : destinations.output().leaked())
    leaks.push_back({secret, "stdout"});
  for (const std::string& secret : destinations.error().leaked())
    leaks.push_back({secret, "stderr"});
  return leaks;
}

class Supervision final : steps::SessionHost {
 public:
  Supervision(Attempt& attempt, const Admitted& admitted, std::unique_ptr<Sandboxes> prepared)
      : attempt_(attempt),
        admitted_(admitted),
        job_(*admitted.job),
        sandboxes_(prepared ? std::move(prepared) : no_sandboxes_yet(attempt, admitted)) {}

  Supervised run() && {
    auto seen = prepare_and_watch();
    run_.receipt_at_start = receipt_so_far();
    run_.observed.job = seen ? std::move(*seen) : refusal(seen.error());
    std::ranges::move(printed_leaks(attempt_.destinations),
                      std::back_inserter(run_.observed.printed_leaks));
    end(seen.has_value());
    if (seen) run_.sandboxes = std::move(sandboxes_);
    return std::move(run_);
  }

 private:
  // An error means that the job never started.
  Result<Observation> prepare_and_watch() {
    const LoadedCommand command = TRY(prepare());
    if (const auto& cause = attempt_.stop_requests.check())
      return fail("{} before the job started", *cause);
    TRY(admission::use_approval(home(), job_.request, receipt_so_far()));
    run_.has_used_approval = true;
    constexpr std::string_view context = "the approval is used up, but the job could not start";
    if (sandboxes_->started_early) TRY(within(context, stage_files()));
    if (broker_) TRY(within(context, connect()));
    return within(context,
                  job_.request.opens_session ? serve_session(command) : watch(command, nullptr));
  }

  Result<LoadedCommand> prepare() {
    credentials_ = TRY(secrets::Credentials::prepare(home(), admitted_.settings, job_.bundle));
    advisories_ = TRY(open_advisories(home(), job_.bundle.broker, current_time()));
    TRY(attempt_.destinations.open(job_.request.job_id, attempt_.id));
    if (!job_.bundle.outputs.empty() || !job_.bundle.layer_outputs.empty())
      TRY(sandboxes_->inspector.find());
    TRY(acceptance::check_differ_installed(job_.bundle));
    TRY(attempt_.stop_requests.defer_signals());
    const LoadedCommand command = TRY(build_sandbox());
    controls_.enforced = sandbox().protections().enforced;
    controls_.unobserved = sandbox::boundary_of(job_.bundle.boundary).abilities().unobserved;
    if (job_.bundle.broker.needs_broker()) controls_.enforced.emplace_back("broker");
    TRY(sandboxes_->prepare_broker(job_.bundle, admitted_.settings));
    return command;
  }

  Result<LoadedCommand> build_sandbox() {
    const Request& request = job_.request;
    TRY(sandboxes_->job
            ? open_journal(attempt_, admitted_.identity, attempt_.cgroups)
            : sandboxes_->open_job(job_.bundle, admitted_.images.root_of(request.image),
                                   admitted_.images.layer_roots(), request.opens_session));
    if (!attempt_.journal) broken_invariant("a sandbox was made without being announced");
    if (sandboxes_->started_early) return *sandboxes_->started_early;
    const sandbox::JobCommand command =
        request.opens_session
            ? TRY(steps::stage_stepper(*job_.bundle.session, sandbox()))
            : sandbox::JobCommand{.arguments = request.command,
                                  .program = request.entry.path,
                                  .digest = request.entry.digest,
                                  .observes_paths = attempt_.options.paths_file.has_value()};
    TRY(stage_files());
    return sandboxes_->load(command, request.opens_session);
  }

  Result<> stage_files() {
    TRY(staging::stage_approved_files(job_, sandbox()));
    sandboxes_->approved_inputs = TRY(acceptance::keep_approved_inputs(job_, sandbox()));
    return {};
  }

  Result<> connect() {
    const secrets::Outcome issued = credentials_.issue(*attempt_.journal, receipt_so_far());
    // Those that were issued before a failure must be masked too.
    run_.redactor = credentials_.redactor();
    TRY(issued.result);
    attempt_.destinations.output().redact(run_.redactor);
    attempt_.destinations.error().redact(run_.redactor);
    TRY(broker_->start(*attempt_.journal, credentials_.issued(), run_.redactor));
    for (const FetchRule& rule : job_.bundle.broker.fetches) {
      const std::string context = fmt::format("fetch `{}`", rule.name);
      run_.observed.fetched.push_back(TRY(within(context, broker_->fetch(rule, sandbox()))));
    }
    TRY(broker_->inform(sandbox(), std::move(advisories_)));
    has_network_ = !sandboxes_->broker_listeners.empty();
    TRY(broker_->serve(sandbox(), std::move(sandboxes_->broker_listeners)));
    if (const auto& cause = attempt_.stop_requests.check()) return fail("{}", *cause);
    return {};
  }

  Result<Observation> serve_session(LoadedCommand command) {
    // The holder learns of the session's end when the last copy of its socket is closed.
    Fd holder = attempt_.steps ? std::move(attempt_.steps) : TRY(take_standard_input());
    steps::StepLedger ledger(*job_.bundle.session, *admitted_.identity.request_digest,
                             *attempt_.journal, run_.redactor);
    steps::StepServer server(job_.bundle, *this, ledger, std::move(holder),
                             std::move(sandboxes_->stepper));
    Observation seen = TRY(watch(command, &server));
    if (seen.termination.reason == EndReason::exited && seen.termination.exit_code == 0) {
      const int status = server.closing_status();
      seen.termination.exit_code = status;
      seen.termination.detail =
          server.was_idle() ? "it closed, since it had been `idle` for too long"
          : status == 0     ? "it was closed"
                            : fmt::format("its command ended with status {}", status);
    }
    run_.observed.printed_leaks = leaks_so_far(ledger.outflow().leaked);
    run_.observed.session = ledger.close();
    return seen;
  }

  Result<admission::StepSigners> check_signers(const Envelope& step) override {
    TRY(evidence::check_log_available(home()));
    if (has_network_) {
      auto advisories = open_advisories(home(), job_.bundle.broker, current_time());
      if (!advisories) return admission::StepSigners{Failure(advisories.error())};
      TRY(broker_->renew_advisories(std::move(*advisories)));
    }
    return admission::check_step_signers(home(), admitted_.settings, attempt_.options.submission,
                                         admitted_.identity, job_.bundle.session->require, step);
  }

  Result<> check_not_revoked() override {
    return admission::check_still_trusted(home(), admitted_.settings, attempt_.options.submission,
                                          admitted_.identity);
  }

  [[nodiscard]] std::vector<Leak> leaks_so_far(const std::set<std::string>& printed) const {
    std::vector<Leak> leaks = leaks_in_exports_;
    for (const std::string& secret : printed) leaks.push_back({secret, "a step's output"});
    return leaks;
  }

  [[nodiscard]] const Request& request() const override { return job_.request; }
  [[nodiscard]] bool has_network() const override { return has_network_; }

  [[nodiscard]] const std::vector<Denial>& network_denials() const override {
    static const std::vector<Denial> none;
    return broker_ ? broker_->denials() : none;
  }

  Result<> close_network() override {
    has_network_ = false;
    if (!broker_) return {};
    TRY(broker_->finish());
    return revoke_credentials(receipt_so_far());
  }

  Result<Result<Envelope>> export_outputs(
      ExportRecord record, const std::string& folder, const std::set<std::string>& leaked,
      const std::function<Result<>(const ExportRecord&)>& keep) override {
    return export_from_session(
        {attempt_, admitted_, *sandboxes_, run_.redactor, leaks_so_far(leaked), leaks_in_exports_},
        std::move(record), folder, keep);
  }

  Result<Observation> watch(LoadedCommand command, supervisor::StepSource* source) {
    Destinations& destinations = attempt_.destinations;
    std::future<Result<>> layer_check;
    Result<> layers_unchanged;
    Observation seen = TRY(sandboxes_->job->run(
        {.command = command,
         .output = destinations.output(),
         .error = destinations.error(),
         .may_continue =
             [&] {
               if (layer_check.valid() &&
                   layer_check.wait_for(Duration{}) == std::future_status::ready)
                 layers_unchanged = layer_check.get();
               return layers_unchanged ? evidence::check_log_available(home()) : layers_unchanged;
             },
         .companion = broker_ ? &*broker_ : nullptr,
         // A session would hold the inspector's sandbox for its whole life.
         .once_started =
             [&] {
               if (source == nullptr) sandboxes_->inspector.prepare_early();
               layer_check = admitted_.images.finish_checking();
             },
         .source = source}));
    if (layer_check.valid()) layers_unchanged = layer_check.get();
    if (!layers_unchanged) {
      seen.termination.reason = EndReason::stopped;
      seen.termination.detail = layers_unchanged.error().text();
    }
    if (const auto written = destinations.write_paths_tried(seen, run_.redactor); !written)
      attempt_.failures.push_back(written.error().text());
    return seen;
  }

  // Of several failures the last is reported, so that a credential which may be alive is named.
  void end(bool has_started) {
    note_cleanup(run_.observed.job.all_gone);
    if (sandboxes_->job) note_cleanup(sandboxes_->job->close());
    if (!has_started) sandboxes_->inspector.close();
    const bool had_broker = broker_.has_value();
    if (had_broker) disconnect();
    note_cleanup(sandboxes_->supervisor.cleanup());
    if (had_broker && attempt_.journal) std::ignore = revoke_credentials(run_.receipt_at_start);
  }

  Result<> revoke_credentials(const Receipt& admitted) {
    secrets::Outcome revoked = credentials_.revoke(*attempt_.journal, admitted);
    std::ranges::move(revoked.records, std::back_inserter(run_.cleanup.credentials));
    note_cleanup(revoked.result);
    return revoked.result;
  }

  void disconnect() {
    const Result<> finished = broker_->finish();
    run_.observed.lost_broker = !finished;
    // The job may have ended by itself before we noticed, with its account incomplete.
    Termination& end = run_.observed.job.termination;
    if (!finished && (end.reason == EndReason::exited || end.reason == EndReason::signalled)) {
      end.reason = EndReason::stopped;
      end.detail = finished.error().text();
    }
    run_.observed.network = broker_->account(end);
    broker_.reset();
  }

  void note_cleanup(const Result<>& result) {
    if (!result) run_.cleanup.outcome = result;
  }

  [[nodiscard]] Receipt receipt_so_far() const {
    return admitted_receipt(
        attempt_.id, attempt_.started, admitted_.identity,
        {controls_.enforced, sandboxes_->supervisor.degraded(), controls_.unobserved});
  }

  [[nodiscard]] const Home& home() const { return attempt_.options.home; }
  [[nodiscard]] sandbox::Sandbox& sandbox() const { return sandboxes_->job->sandbox(); }

  Attempt& attempt_;
  const Admitted& admitted_;
  const admission::AdmittedJob& job_;
  std::unique_ptr<Sandboxes> sandboxes_;
  secrets::Credentials credentials_;
  std::vector<AdvisoryDatabase> advisories_;
  std::optional<supervisor::BrokerRun>& broker_ = sandboxes_->broker;
  bool has_network_ = false;
  std::vector<Leak> leaks_in_exports_;
  Controls controls_;  // the supervisor keeps `degraded`
  Supervised run_;
};

}  // namespace

Supervised supervise(Attempt& attempt, const Admitted& admitted,
                     std::unique_ptr<Sandboxes> prepared) {
  if (admitted.job) return Supervision(attempt, admitted, std::move(prepared)).run();
  return {.receipt_at_start = admitted_receipt(attempt.id, attempt.started, admitted.identity),
          .observed = {.job = refusal(admitted.job.error())}};
}

}  // namespace policyc::runner
