#include "runtime/gateway/core/scheduler.h"

#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <algorithm>
#include <cmath>

#include "runtime/evidence/invalidation.h"
#include "runtime/gateway/core/job_report.h"
#include "runtime/base/path.h"

namespace policyc::gateway {
namespace {

std::unexpected<Reply> refuse(Outcome outcome, std::string_view message) {
  return std::unexpected(refusal(outcome, message));
}

Outcome outcome_of(const Error& error) {
  if (error.system_code == 0) return Outcome::invalid;
  if (error.system_code == EXDEV) return Outcome::forbidden;
  return error.system_code == EFBIG ? Outcome::too_large : Outcome::failed;
}

std::vector<std::string> folders_read_by(const ProposedJob& proposed, const Caller& caller) {
  std::vector<std::string> paths;
  for (const auto& [alias, path] : caller.folders) {
    const auto names_it = [&wanted = alias](const auto& input) {
      return std::ranges::any_of(input.second,
                                 [&](const ProposedFile& file) { return file.folder == wanted; });
    };
    if (std::ranges::any_of(proposed.inputs, names_it)) paths.push_back(path);
  }
  return paths;
}

// A result can show all that its job could reach. Paths are compared, since an alias is one
// caller's own.
bool may_share(const JobRecord& record, const Caller& caller) {
  if (record.caller == caller.name) return true;
  const auto is_offered = [&](const std::string& path) {
    return std::ranges::any_of(caller.folders,
                               [&](const auto& own) { return is_within(path, own.second); });
  };
  return std::ranges::count(caller.policies, record.policy) > 0 &&
         std::ranges::all_of(record.folders, is_offered);
}

}  // namespace

Scheduler::Scheduler(const Offers& offers, std::string runtime_program)
    : offers_(offers),
      config_(offers.config),
      runtime_program_(std::move(runtime_program)),
      age_clock_(config_),
      trash_(config_),
      kept_(config_) {}

Scheduler::~Scheduler() { shut_down(); }

// Another tenant's job is answered exactly as one that does not exist.
RecordOrRefusal Scheduler::find(Lock& lock, const Caller& caller, std::string_view id,
                                JobPointer& job) {
  const auto missing = [] { return refuse(Outcome::not_found, "you have no job with this id"); };
  const auto withheld = [] {
    return refuse(
        Outcome::forbidden,
        "this is another caller's job, and uses a policy or folder that is not offered to you; "
        "give your own job a new correlation_id");
  };
  if (!is_job_id(id)) return missing();
  for (auto found = jobs_.find(id); found != jobs_.end(); found = jobs_.find(id)) {
    const JobPointer known = found->second;
    if (known->record.tenant != caller.tenant) return missing();
    if (!may_share(known->record, caller)) return withheld();
    if (known->is_frozen) {
      job = known;
      return job->record;
    }
    known->changed.wait(lock);
  }
  auto record = stored_record(std::string(id));
  if (!record && record.error().system_code == ENOENT) return missing();
  if (!record) {
    return refuse(Outcome::failed,
                  "the job's record is damaged or cannot be read; its operator can see what became "
                  "of it with `policyrun show`");
  }
  if (record->tenant != caller.tenant) return missing();
  if (!may_share(*record, caller)) return withheld();
  if (has_ended(record->state)) return std::move(*record);
  // Its record could not be read at the start, or an older one has been put back.
  take_over(lock, std::move(*record));
  return find(lock, caller, id, job);
}

Result<JobRecord> Scheduler::stored_record(const std::string& id) {
  if (const auto held = unsaved_.find(id); held != unsaved_.end()) return held->second;
  const JobFolder folder(config_, id);
  auto record = read_and_mend_job_record(folder);
  const bool is_absent = !record && record.error().system_code == ENOENT;
  if (record || (is_absent && !(path_exists(folder.path) && was_started(config_, id)))) {
    damaged_.erase(id);
    return record;
  }
  note_damage(id, record.error());
  return fail("{}", record.error().message);
}

std::optional<Reply> Scheduler::make_room(const Caller& caller, bool needs_person) {
  if (is_stopping_) return refusal(Outcome::stopping, "the gateway is shutting down");
  Load& load = loads_[caller.name];
  if (load.unended - load.running >= caller.most_pending) {
    return refusal(
        Outcome::busy,
        fmt::format("busy: {} of your jobs have yet to start; try again later, or cancel one",
                    load.unended - load.running));
  }
  if (!needs_person &&
      queue_.size() + freezing_ + running_ >= config_.queue + config_.concurrency) {
    return refusal(Outcome::busy, "busy: the queue is full; try again later");
  }
  const auto rate = static_cast<double>(caller.proposals_per_minute);
  const Duration now = monotonic_time();
  const double minutes = static_cast<double>(now.milliseconds - load.spent_at.milliseconds) / 60e3;
  load.spent = std::max(0.0, load.spent - (minutes * rate));
  load.spent_at = now;
  if (load.spent + 1 > rate) {
    return refusal(Outcome::rate_limited,
                   fmt::format("you may propose {} jobs a minute; try again in {}s", rate,
                               std::ceil((load.spent + 1 - rate) * 60 / rate)));
  }
  load.spent += 1;
  if (const auto room = kept_.check_room(caller.tenant); !room)
    return refusal(Outcome::busy, room.error().message);
  return std::nullopt;
}

JobRecord Scheduler::await(Lock& lock, Job& job, Duration wait) {
  const auto patience = std::clamp(wait, Duration{}, longest_wait).milliseconds;
  job.changed.wait_for(lock, std::chrono::milliseconds(patience), [&] {
    const JobState state = job.record.state;
    return state != JobState::running && (state != JobState::queued || is_stopping_);
  });
  return job.record;
}

void Scheduler::take_up(Lock& lock, const JobPointer& job) {
  if (job->record.state == JobState::queued) {
    queue_.push_back(job);
    dispatch();
    return;
  }
  job->watch = inotify_add_watch(changes_.get(), JobFolder(config_, job->record.id).path.c_str(),
                                 IN_MOVED_TO | IN_CLOSE_WRITE | IN_CREATE);
  if (job->watch >= 0) by_watch_[job->watch] = job;
  eventfd_write(alarm_.get(), 1);
  review(lock, job);
}

void Scheduler::forget(const JobPointer& job) {
  --loads_[job->record.caller].unended;
  jobs_.erase(job->record.id);
  job->changed.notify_all();
}

RecordOrRefusal Scheduler::propose(const Caller& caller, const ProposedJob& proposed,
                                   const Digest& digest, Duration wait,
                                   std::optional<Reply> obstacle) {
  const bool needs_person =
      !obstacle && !needs_no_person(offers_.by_name.at(proposed.policy).bundle.approval);
  JobRecord record{.id = job_id_for(offers_.host, caller.tenant, proposed.correlation_id),
                   .tenant = caller.tenant,
                   .caller = caller.name,
                   .policy = proposed.policy,
                   .correlation_id = proposed.correlation_id,
                   .proposal_digest = digest,
                   .state = needs_person ? JobState::waiting : JobState::queued,
                   .created = current_time(),
                   .folders = folders_read_by(proposed, caller)};
  Lock lock(mutex_);
  JobPointer job;
  RecordOrRefusal first = find(lock, caller, record.id, job);
  if (first && first->proposal_digest != digest) {
    return refuse(
        Outcome::conflict,
        fmt::format("this correlation_id belongs to job {}, which was proposed with other "
                    "content; give a changed job a new correlation_id",
                    record.id));
  }
  if (first) ++counts_.repeated;
  if (job) return await(lock, *job, wait);
  if (first || first.error().outcome != Outcome::not_found) return first;
  // Withdrawn files go by the job's id alone, so they would mark a new job as invalidated.
  if (was_started(config_, record.id) || evidence::has_invalidated_folder(config_.home, record.id)) {
    return refuse(Outcome::conflict,
                  "a job with this correlation_id has run, and its result is no longer kept; use a "
                  "new correlation_id to run another");
  }
  if (obstacle) return std::unexpected(std::move(*obstacle));
  if (auto refused = make_room(caller, needs_person)) return std::unexpected(std::move(*refused));

  job = std::make_shared<Job>(record, false);
  jobs_[record.id] = job;
  ++loads_[caller.name].unended;
  if (!needs_person) ++freezing_;
  lock.unlock();
  // A folder with no record may still hold files.
  trash_.discard(JobFolder(config_, record.id).path);
  const Result<> frozen = freeze_proposed_job(offers_, caller, proposed, record);
  if (!frozen) trash_.discard(JobFolder(config_, record.id).path);
  lock.lock();
  if (!needs_person) --freezing_;
  if (!frozen) {
    forget(job);
    return refuse(outcome_of(frozen.error()),
                  without_host_paths(config_, record.id, frozen.error().message));
  }
  job->record = std::move(record);
  job->is_frozen = true;
  job->changed.notify_all();
  take_up(lock, job);
  return await(lock, *job, wait);
}

RecordOrRefusal Scheduler::get(const Caller& caller, std::string_view id, Duration wait) {
  Lock lock(mutex_);
  JobPointer job;
  RecordOrRefusal record = find(lock, caller, id, job);
  if (!job) return record;
  // The watching thread may not have woken yet, and a caller should see what has been signed.
  if (job->record.state == JobState::waiting) review(lock, job);
  return await(lock, *job, wait);
}

RecordOrRefusal Scheduler::cancel(const Caller& caller, std::string_view id) {
  Lock lock(mutex_);
  JobPointer job;
  RecordOrRefusal record = find(lock, caller, id, job);
  if (!job) return record;
  if (job->record.state == JobState::running) {
    interrupt(*job, Interruption::cancel);
    return await(lock, *job, longest_wait);
  }
  end_unstarted(job, {JobState::cancelled, "it never started"});
  // The log knows nothing of it, so only the record keeps it from running after a power cut.
  const JobFolder folder(config_, job->record.id);
  drop_surplus();
  lock.unlock();
  for (const auto& path : {folder.spare_record(), folder.record()}) std::ignore = sync_path(path);
  return job->record;
}

JobCounts Scheduler::counts() {
  const Lock lock(mutex_);
  JobCounts counts = counts_;
  for (const auto& [id, job] : jobs_)
    ++counts.by_state[static_cast<std::size_t>(job->record.state)];
  counts.damaged = damaged_.size();
  counts.is_stopping = is_stopping_;
  return counts;
}

}  // namespace policyc::gateway
