#include "runtime/runner/job.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/runner/entry_check.h"
#include "runtime/admission/job_images.h"
#include "runtime/admission/single_use.h"
#include "runtime/runner/staging.h"
#include "runtime/evidence/alerts.h"
#include "runtime/evidence/health.h"
#include "runtime/evidence/log.h"
#include "runtime/acceptance/quarantine.h"
#include "runtime/evidence/running.h"
#include "runtime/sandbox/gvisor/host_side.h"
#include "runtime/supervisor/network/broker_run.h"
#include "runtime/runner/destinations.h"
#include "runtime/acceptance/export.h"
#include "runtime/acceptance/inspection_run.h"
#include "runtime/supervisor/network/job_network.h"
#include "runtime/acceptance/leaks.h"
#include "runtime/supervisor/path_log.h"
#include "runtime/runner/recovery.h"
#include "runtime/acceptance/verdicts.h"
#include "runtime/acceptance/verifier_run.h"
#include "runtime/supervisor/watch.h"
#include "runtime/base/path.h"

namespace policyc::runner {
namespace {

Result<> check_receipt_file(const std::optional<std::string>& path) {
  if (!path) return {};
  if (path->empty()) return fail("--receipt names no file");
  struct stat status{};
  const bool exists = stat(path->c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) return fail("--receipt {} is a folder", *path);
  const bool is_replaced = !exists || S_ISREG(status.st_mode);
  if (access((is_replaced ? parent_path(*path) : *path).c_str(), W_OK) == 0) return {};
  return fail_errno("cannot write --receipt {}", *path);
}

class Attempt {
 public:
  explicit Attempt(const RunOptions& options) : options_(options) {
    receipt_.attempt = random_hex(8);
    receipt_.started = current_time();
    receipt_.cleanup_confirmed = true;
  }

  RunOutcome run() {
    if (const auto ran = admit_and_run(); ran) {
      destroy_sandbox();
      disconnect();
      judge();
      inspection_.reset();
      hold_back_files();
    } else {
      receipt_.termination = {EndReason::refused, {}, {}, ran.error().message};
      destroy_sandbox();
      disconnect();
    }
    conclude();

    deliver_remaining_log();
    const int status = failures_.empty() ? exit_status_of(receipt_) : acceptance::refused_status;
    return {std::move(receipt_), std::move(failures_), std::move(warnings_), status};
  }

 private:
  // An error means that the job never started.
  Result<> admit_and_run() {
    settings_ = TRY(read_host_settings(options_.home));
    for (auto& line : reconcile_abandoned(options_.home, settings_).lines)
      warnings_.push_back(std::move(line));
    job_ = TRY(admit(options_.home, settings_, options_.submission, receipt_));
    TRY(evidence::check_log_quota(options_.home, settings_.evidence_bytes));
    if (options_.paths_file && !receipt_.self_approved)
      return fail("--paths-tried is only for a self-approved job");
    images_ = TRY(admission::JobImages::open(options_.home, job_.request, job_.bundle));
    if (options_.paths_file && job_.bundle.boundary != BoundaryKind::process)
      return fail("the paths that a job tries can be observed only under `boundary = process`");
    credentials_ = TRY(secrets::Credentials::prepare(options_.home, settings_, job_.bundle));
    TRY(open_destinations());
    TRY(stop_requests_.hold());
    TRY(build_sandbox());
    if (const auto& cause = stop_requests_.check())
      return fail("{} before the job started", *cause);
    TRY(admission::use_approval(options_.home, job_.request, receipt_));
    has_used_approval_ = true;
    return within("the approval is used up, but the job could not start", connect_and_watch());
  }

  Result<> connect_and_watch() {
    if (broker_) TRY(connect());
    observe(TRY(supervisor::start_and_watch({job_.bundle, *sandbox_, sealed_, output_, error_, stop_requests_,
                                 [this] { return evidence::check_log_available(options_.home); },
                                 broker_ ? &*broker_ : nullptr, paths_ ? &*paths_ : nullptr,
                                 [this] { prepare_inspection_early(); }})));
    if (paths_)
      note_failure(replace_file(*options_.paths_file, redactor_.masked(paths_->encode())));
    return {};
  }

  // A broker holds the one side sandbox. A failure here is met again, and reported, by `inspect`.
  void prepare_inspection_early() {
    if (!inspector_ || broker_) return;
    inspection_ =
        acceptance::Inspection::prepare(*inspector_, output_folder(), *plan_, receipt_).value_or(nullptr);
  }

  Result<> connect() {
    const auto issued = credentials_.issue(*running_, receipt_);
    redactor_ = credentials_.redactor();
    TRY(issued);
    output_.redact(redactor_);
    error_.redact(redactor_);
    TRY(broker_->start(credentials_.issued(), redactor_));
    for (const FetchRule& rule : job_.bundle.broker.fetches)
      TRY(within(fmt::format("fetch `{}`", rule.name), broker_->fetch(rule, *sandbox_)));
    TRY(broker_->serve(*sandbox_, std::move(sealed_.listeners)));
    if (const auto& cause = stop_requests_.check()) return fail("{}", *cause);
    return {};
  }

  void disconnect() {
    if (!broker_) return;
    const auto finished = broker_->finish();
    lost_broker_ = !finished;
    // The job may have ended by itself before we noticed, with its account incomplete.
    Termination& end = receipt_.termination;
    if (lost_broker_ && (end.reason == EndReason::exited || end.reason == EndReason::signalled)) {
      end.reason = EndReason::stopped;
      end.detail = finished.error().message;
    }
    broker_->close_ledger();
    broker_.reset();
    note_cleanup(credentials_.revoke(*running_, receipt_));
  }

  Result<> open_destinations() {
    output_ = TRY(supervisor::LogSink::open(options_.stdout_file, STDOUT_FILENO));
    error_ = TRY(supervisor::LogSink::open(options_.stderr_file, STDERR_FILENO));
    missing_folders_ = MissingFolders(options_.out);
    export_place_ = TRY(
        acceptance::choose_export_place(options_.out, options_.home, job_.request.job_id, receipt_.attempt));
    for (const auto& file : {options_.stdout_file, options_.stderr_file}) {
      if (file && real_path(parent_path(*file)) == export_place_.folder)
        return fail("{} lies in --out, which is only for the job's outputs", *file);
    }
    TRY(check_receipt_file(options_.receipt_file));
    if (!job_.bundle.outputs.empty()) inspector_ = TRY(supervisor::find_helper("inspector"));
    return {};
  }

  Result<> build_sandbox() {
    cgroups_ = sandbox::claim_cgroup_site();
    supervisor::add_network_variables(job_.bundle);
    plan_.emplace(
        sandbox::SandboxPlan{.bundle = job_.bundle,
                    .cgroups = cgroups_,
                    .name = "policyrun-" + receipt_.attempt,
                    .command = job_.request.command,
                    .program = job_.request.entry.path,
                    .private_paths = job_.private_paths,
                    .allow_degraded = options_.allow_degraded || settings_.allow_degraded});
    plan_->home = options_.home;
    plan_->image_root = images_.root_of(job_.request.image);
    supervisor::add_network(*plan_);
    if (options_.paths_file) {
      paths_.emplace(job_.bundle.filters[host_architecture()].loaded);
      plan_->filter_front = supervisor::PathLog::filter_front(plan_->program.c_str());
    }
    plan_->announce = [this] { return announce(); };
    sandbox_ = TRY(sandbox::prepare_sandbox(*plan_));
    TRY(stage_approved_files(job_, *sandbox_));
    if (!job_.bundle.verifiers.empty())
      approved_inputs_ = TRY(acceptance::keep_approved_inputs(job_, *sandbox_));
    TRY(sandbox_->end_staging());
    const EntryCheck entry(*plan_);
    sealed_ = TRY(sandbox_->seal());
    TRY(entry.check(job_.request.entry, sealed_.program.get()));
    receipt_.enforced = sealed_.protections.enforced;
    receipt_.degraded = sealed_.protections.degraded;
    if (job_.bundle.boundary == BoundaryKind::gvisor) receipt_.unobserved = sandbox::unobserved_under_gvisor();
    if (!job_.bundle.broker.needs_broker()) return {};
    receipt_.enforced.emplace_back("broker");
    return broker_.emplace(*plan_, settings_, *running_, receipt_, stop_requests_).prepare();
  }

  // So that `reconcile` can find all that a crash leaves.
  Result<> announce() {
    evidence::RunningJob job{.admitted = receipt_,
                   .process = getpid(),
                   .out = export_place_.folder,
                   .draft = export_place_.draft};
    for (const std::string& parent : cgroups_.distinct_parents()) {
      job.cgroups.push_back(join_path(parent, plan_->name));
      job.cgroups.push_back(join_path(parent, supervisor::side_sandbox_name(plan_->name)));
    }
    running_ = TRY(evidence::RunningFile::create(options_.home, job));
    return {};
  }

  void observe(supervisor::Observation seen) {
    receipt_.termination = std::move(seen.termination);
    receipt_.denials = std::move(seen.denials);
    receipt_.unlisted_denials = seen.unlisted_denials;
    receipt_.limit_events = std::move(seen.limit_events);
    receipt_.usage = seen.usage;
    if (seen.job_has_own_filter) receipt_.unobserved.emplace_back(acceptance::hidden_by_own_filter);
    for (const auto& [command, count] : seen.interruption.survivors.commands)
      receipt_.killed_processes.push_back({command, count});
    interruption_ = std::move(seen.interruption);
    note_cleanup(seen.all_gone);
  }

  void destroy_sandbox() {
    if (sandbox_) note_cleanup(sandbox_->destroy());
  }

  void note_cleanup(const Result<>& result) {
    if (result) return;
    receipt_.cleanup_confirmed = false;
    receipt_.cleanup_detail = result.error().message;
  }

  void judge() {
    const bool may_inspect = look_for_leaks();
    acceptance::judge_conduct(receipt_, job_.bundle);
    if (!may_inspect) return acceptance::decide_acceptance(receipt_);
    // A process that may still be alive could change a file after its inspection.
    if (!receipt_.cleanup_confirmed || lost_broker_) return;
    const bool has_always =
        std::ranges::count(job_.bundle.outputs, ExportWhen::always, &OutputContract::when) > 0;
    if (receipt_.verdicts.execution != Verdict::pass && !has_always) return;

    const int folder = output_folder();
    auto report = inspect(folder);
    if (report) acceptance::reject_torn_files(*report, interruption_, folder);
    acceptance::judge_results(receipt_, job_.bundle, std::move(report));
    for (const Verifier& verifier : job_.bundle.verifiers) {
      if (receipt_.verdicts.postconditions != Verdict::pass) break;
      acceptance::add_postcondition(
          receipt_,
          acceptance::run_verifier(verifier, {job_.request, *plan_, approved_inputs_, folder, images_},
                       receipt_, stop_requests_));
    }
    acceptance::decide_acceptance(receipt_);
    const auto drafted = draft_outputs(folder);
    if (!drafted) {
      withhold_outputs();
      receipt_.output_findings.push_back("the outputs could not be exported: " +
                                         drafted.error().message);
    }
    note_failure(drafted);
  }

  // False unless /out is free of secrets: the inspector's findings would quote parts of one.
  bool look_for_leaks() {
    if (redactor_.is_idle()) return true;
    for (const std::string& secret : output_.leaked()) receipt_.leaks.push_back({secret, "stdout"});
    for (const std::string& secret : error_.leaked()) receipt_.leaks.push_back({secret, "stderr"});
    const auto in_files = acceptance::find_leaks(redactor_, output_folder());
    if (in_files && in_files->empty()) return true;
    receipt_.verdicts.outputs = Verdict::fail;
    receipt_.output_findings = {in_files ? "/out holds a secret" : in_files.error().message};
    if (in_files) std::ranges::copy(*in_files, std::back_inserter(receipt_.leaks));
    return false;
  }

  [[nodiscard]] int output_folder() const {
    const auto out =
        std::ranges::find(sealed_.writable, MountKind::output,
                          [](const sandbox::WritableFolder& folder) { return folder.mount->kind; });
    return out == sealed_.writable.end() ? -1 : out->folder.get();
  }

  Result<InspectionReport> inspect(int folder) {
    InspectionTask task = acceptance::inspection_task(receipt_, job_.bundle);
    task.prints = prints_of(redactor_);
    if (task.outputs.empty() && TRY(list_folder(folder)).empty()) {
      InspectionReport report;
      for (const Postcondition& condition : task.postconditions) {
        report.postconditions.push_back(policyc::judge(condition, task.facts, {}));
      }
      return report;
    }
    if (!inspector_) inspector_ = TRY(supervisor::find_helper("inspector"));
    if (!inspection_) inspection_ = TRY(acceptance::Inspection::prepare(*inspector_, folder, *plan_, receipt_));
    return std::exchange(inspection_, nullptr)->run(task, stop_requests_);
  }

  Result<> draft_outputs(int folder) {
    for (auto& [file, digest] : receipt_.outputs) {
      if (!acceptance::is_exportable(receipt_, job_.bundle, file)) continue;
      digest = TRY(acceptance::add_to_draft(export_place_, folder, file));
      receipt_.exported_to = export_place_.folder;
    }
    return {};
  }

  // Keeps what was inspected and not exported, and on request the scratch folders too.
  void hold_back_files() {
    // A failed inspector lists nothing, and then all of /out is suspect.
    const bool is_unlisted =
        receipt_.verdicts.outputs == Verdict::fail && receipt_.outputs.empty() &&
        !list_folder(output_folder()).value_or(std::vector<std::string>(1)).empty();
    const auto is_held = [](const OutputRecord& output) {
      return !output.digest && output.file.status != FileStatus::discarded;
    };
    const bool everything = stop_requests_.wants_scratch_preserved() || !receipt_.cleanup_confirmed;
    if (!everything && !is_unlisted && std::ranges::none_of(receipt_.outputs, is_held)) return;
    std::vector<acceptance::HeldFolder> folders;
    for (const auto& [mount, folder, allowance] : sealed_.writable) {
      if (everything || mount->kind == MountKind::output)
        folders.push_back({mount->path, folder.get()});
    }
    acceptance::mask_receipt(redactor_, receipt_);
    const auto place = acceptance::quarantine_folders(options_.home, receipt_, folders,
                                          stop_requests_.wants_scratch_preserved(), redactor_);
    if (place) receipt_.quarantine = *place;
    if (!place) warnings_.push_back(place.error().message);
  }

  // The kill switch holds until the receipt is signed.
  void stop_late() {
    receipt_.termination.reason = EndReason::stopped;
    receipt_.termination.detail = *stop_requests_.check();
    receipt_.verdicts.execution = Verdict::fail;
    withhold_outputs();
  }

  void withhold_outputs() {
    if (!export_place_.draft.empty()) note_cleanup(remove_tree(export_place_.draft));
    for (OutputRecord& output : receipt_.outputs) output.digest.reset();
    receipt_.exported_to.reset();
    receipt_.accepted = false;
  }

  // Nothing is published until its receipt is in the log.
  void conclude() {
    sealed_ = {};
    approved_inputs_.clear();
    receipt_.ended = current_time();
    auto envelope = record();
    if (const auto published = receipt_.exported_to ? acceptance::publish_draft(export_place_) : Result<>();
        !published) {
      // A second receipt takes the first one's place, and says where the files are.
      note_failure(published);
      receipt_.accepted = false;
      receipt_.exported_to = export_place_.draft;
      receipt_.termination.detail += ", but its outputs could not be delivered";
      envelope = record();
    }
    note_warning(evidence::raise_alerts(options_.home, settings_.alert, receipt_));
    // Otherwise it stays for `reconcile`. An attempt that used no approval owes the log nothing.
    const bool owes_receipt = has_used_approval_ && !receipt_.log_head;
    if (running_ && !owes_receipt && receipt_.cleanup_confirmed) running_->remove();
    running_.reset();
    stop_requests_.release();
    if (envelope && options_.receipt_file) save_receipt(*options_.receipt_file, *envelope);
    if (is_refused()) missing_folders_.restore();
  }

  [[nodiscard]] bool is_refused() const {
    return receipt_.termination.reason == EndReason::refused;
  }

  void save_receipt(const std::string& path, const Envelope& envelope) {
    // A refusal's receipt in --out would have the next attempt refused, as that is then not empty.
    const auto place = [](const std::string& it) {
      return real_path(it).value_or(normalise_path(it));
    };
    const bool is_in_out =
        options_.out && is_within(place(parent_path(path)), place(*options_.out));
    if (!is_refused() || (!is_in_out && !holds_earlier_content(path)))
      return note_failure(replace_file(path, encode_envelope(envelope)));
    warnings_.push_back(path + (path_exists(path) ? " is unchanged" : " is not written"));
    if (receipt_.log_head)
      warnings_.back() += fmt::format("; `policyrun show {}` has this refusal", receipt_.attempt);
  }

  Result<Envelope> record() {
    acceptance::mask_receipt(redactor_, receipt_);
    // Refusals must not grow a log that is at its quota.
    if (!running_ && !evidence::check_log_quota(options_.home, settings_.evidence_bytes))
      return evidence::sign_unrecorded_receipt(options_.home, receipt_);
    auto log = evidence::LockedLog::open(options_.home);
    if (receipt_.verdicts.execution == Verdict::pass && failures_.empty() && stop_requests_.check())
      stop_late();
    auto envelope = log ? evidence::record_receipt(options_.home, *log, receipt_) : Failure(log.error());
    if (envelope) return envelope;
    withhold_outputs();
    failures_.push_back(envelope.error().message);
    return evidence::sign_unrecorded_receipt(options_.home, receipt_);
  }

  void note_warning(const Result<>& result) {
    if (!result) warnings_.push_back(result.error().message);
  }

  void note_failure(const Result<>& result) {
    if (!result) failures_.push_back(result.error().message);
  }

  // The job's fate is settled, so a slow reader can be waited for, unless we were asked to stop.
  void deliver_remaining_log() {
    for (supervisor::LogSink* sink : {&output_, &error_}) {
      while (sink->flush() && sink->is_backed_up() && !stop_requests_.check()) {
        pollfd writable{sink->descriptor(), POLLOUT, 0};
        poll(&writable, 1, -1);
      }
    }
  }

  const RunOptions& options_;
  supervisor::StopRequests stop_requests_;
  Receipt receipt_;
  std::vector<std::string> failures_;
  std::vector<std::string> warnings_;
  std::optional<evidence::RunningFile> running_;
  HostSettings settings_;
  admission::AdmittedJob job_;
  admission::JobImages images_;
  MissingFolders missing_folders_;
  acceptance::ExportPlace export_place_;
  std::optional<supervisor::Helper> inspector_;
  sandbox::CgroupSite cgroups_;
  std::optional<sandbox::SandboxPlan> plan_;
  std::unique_ptr<sandbox::Sandbox> sandbox_;
  sandbox::SealedSandbox sealed_;
  std::unique_ptr<acceptance::Inspection> inspection_;
  acceptance::ApprovedInputs approved_inputs_;
  supervisor::LogSink output_;
  supervisor::LogSink error_;
  secrets::Credentials credentials_;
  Redactor redactor_;
  std::optional<supervisor::BrokerRun> broker_;
  std::optional<supervisor::PathLog> paths_;
  Interruption interruption_;
  bool lost_broker_ = false;
  bool has_used_approval_ = false;
};

}  // namespace

RunOutcome run_job(const RunOptions& options) { return Attempt(options).run(); }

}  // namespace policyc::runner
