#include <algorithm>

#include "runtime/gateway/core/scheduler.h"
#include "runtime/gateway/core/trouble.h"

namespace policyc::gateway {

// It starts no process and reads no log, so the first answer does not wait for either.
Result<> Scheduler::recover() {
  TRY(make_folders(jobs_folder(config_), 0700));
  std::vector<JobRecord> records;
  for (const std::string& name : TRY(list_folder(jobs_folder(config_)))) {
    const JobFolder folder(config_, name);
    if (name.ends_with(".dropped")) trash_.discard(folder.path);
    if (!is_job_id(name)) continue;
    auto record = read_and_mend_job_record(folder);
    if (record) {
      records.push_back(std::move(*record));
    } else if (record.error().system_code == ENOENT && !was_started(config_, name)) {
      trash_.discard(folder.path);
    } else {
      note_damage(name, record.error());
    }
  }
  std::ranges::sort(records, {}, [](const JobRecord& record) {
    return std::tuple(!has_ended(record.state), record.number,
                      record.ended.value_or(record.created));
  });

  Lock lock(mutex_);
  for (JobRecord& record : records) {
    if (has_ended(record.state)) {
      keep(record);
    } else {
      take_over(lock, std::move(record));
    }
  }
  return {};
}

void Scheduler::note_damage(const std::string& id, const Error& error) {
  if (!damaged_.insert(id).second) return;
  print_trouble(
      fail("job {} has no sound record, so its folder is left as it is: {}", id, error.message));
}

void Scheduler::keep(JobRecord& record) {
  const JobFolder folder(config_, record.id);
  discard_staged_copy(folder);
  if (record.kept == Size{}) {
    record.kept = measure_kept_files(folder);
    print_trouble(write_job_record(folder, record));
  }
  last_number_ = std::max<std::uint64_t>(last_number_, record.number);
  age_clock_.advance_to(record.ended_by_age_clock);
  kept_.add(record);
}

void Scheduler::take_over(Lock& lock, JobRecord record) {
  const auto job = std::make_shared<Job>(std::move(record));
  jobs_[job->record.id] = job;
  ++loads_[job->record.caller].unended;
  if (job->record.state != JobState::running && !was_started(config_, job->record.id))
    return resume(lock, job);
  job->is_inherited = true;
  job->interruption = Interruption::crash;
  give_to_worker(job);
}

void Scheduler::resume(Lock& lock, const JobPointer& job) {
  const JobRecord& record = job->record;
  const Caller* caller = config_.caller_named(record.caller);
  const auto offer = offers_.by_name.find(record.policy);
  if (const auto why = offers_.withheld.find(record.policy); why != offers_.withheld.end()) {
    end_unstarted(job, {JobState::rejected, "its policy cannot be used: " + why->second.message});
  } else if (caller == nullptr || caller->tenant != record.tenant ||
             std::ranges::count(caller->policies, record.policy) == 0 ||
             offer->second.digest != record.bundle_digest) {
    end_unstarted(
        job, {JobState::rejected, "its policy has changed, or is no longer offered to its caller"});
  } else {
    take_up(lock, job);
  }
}

}  // namespace policyc::gateway
