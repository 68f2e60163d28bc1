#include "runtime/gateway/store/job_store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway {
namespace {

// So that a record still fits the block that it had while its job ran.
constexpr std::size_t detail_limit = 2000;

Result<> sync_job(const JobFolder& folder) {
  const Fd top = TRY(open_file(folder.path, O_RDONLY | O_DIRECTORY));
  TRY(walk_tree(top.get(), {}, [&](const WalkEntry& entry) -> Result<WalkStep> {
    TRY(sync_path(join_path(folder.path, entry.path)));
    return WalkStep::go_on;
  }));
  TRY(sync_path(folder.path));
  return sync_path(parent_path(folder.path));
}

Result<> write_new_job(const JobFolder& folder, const JobRecord& record,
                       const std::function<Result<>()>& stage) {
  TRY(make_folders(folder.path, 0700));
  TRY(stage());
  TRY(write_job_record(folder, record));
  // People may take hours to approve it, and what they sign must still be there.
  return record.state == JobState::waiting ? sync_job(folder) : Result<>();
}

}  // namespace

const std::string& JobLock::id() const {
  if (store_ == nullptr) broken_invariant("a job's lock was used after its release");
  return id_;
}

void JobLock::release() {
  JobStore* store = std::exchange(store_, nullptr);
  if (store == nullptr) return;
  const std::scoped_lock guard(store->mutex_);
  store->locked_.erase(id_);
  store->unlocked_.notify_all();
}

JobStore::JobStore(StateFolder state, Home home, const Retention& retention)
    : state_(std::move(state)),
      home_(std::move(home)),
      age_clock_(state_.clock()),
      trash_(state_.trash()),
      kept_(retention) {}

Result<std::vector<JobRecord>> JobStore::recover() {
  TRY(make_folders(state_.jobs(), 0700));
  std::vector<JobRecord> records;
  for (const std::string& name : TRY(list_folder(state_.jobs()))) {
    const JobFolder folder = state_.job(name);
    if (name.ends_with(".dropped")) trash_.discard(folder.path);
    if (!is_job_id(name)) continue;
    auto record = read_and_mend_job_record(folder);
    if (record) {
      records.push_back(std::move(*record));
    } else if (record.error().kind == ErrorKind::no_job_record && !was_started(name)) {
      trash_.discard(folder.path);
    } else {
      note_damage(name, record.error());
    }
  }
  std::ranges::sort(records, {}, [](const JobRecord& record) {
    return std::tuple(record.number, record.ended.value_or(record.created));
  });

  std::vector<JobRecord> unended;
  for (JobRecord& record : records) {
    if (has_ended(record.state)) {
      recover_ended(record);
    } else {
      unended.push_back(std::move(record));
    }
  }
  return unended;
}

void JobStore::recover_ended(JobRecord& record) {
  const JobFolder folder = state_.job(record.id);
  discard_staged_copy(folder);
  if (record.kept == Size{}) {
    record.kept = measure_kept_files(folder);
    warn_if_failed(write_job_record(folder, record));
  }
  last_number_ = std::max<std::uint64_t>(last_number_, record.number);
  age_clock_.advance_to(record.ended_by_age_clock);
  const std::scoped_lock guard(mutex_);
  kept_.add(record);
}

void JobStore::start() { trash_.start(); }

void JobStore::close() {
  save();
  trash_.close();
}

JobLock JobStore::lock(std::string id) {
  std::unique_lock guard(mutex_);
  unlocked_.wait(guard, [&] { return !locked_.contains(id); });
  locked_.insert(id);
  return {*this, std::move(id)};
}

std::optional<JobLock> JobStore::try_lock(std::string id) {
  const std::scoped_lock guard(mutex_);
  if (!locked_.insert(id).second) return std::nullopt;
  return JobLock(*this, std::move(id));
}

Result<std::optional<JobRecord>> JobStore::load(const JobLock& lock) {
  const std::string& id = lock.id();
  drop_if_surplus(lock);
  {
    const std::scoped_lock guard(mutex_);
    if (const auto held = unsaved_.find(id); held != unsaved_.end()) return held->second;
  }
  const JobFolder folder = state_.job(id);
  auto record = read_and_mend_job_record(folder);
  // A folder with no record is what a crash leaves of a proposal, unless the job has started.
  const bool is_absent = !record && record.error().kind == ErrorKind::no_job_record &&
                         !(path_exists(folder.path) && was_started(id));
  if (!record && !is_absent) {
    note_damage(id, record.error());
    return Failure(std::move(record.error()));
  }
  if (record && !has_ended(record->state)) forget_earlier_job(*record);
  const std::scoped_lock guard(mutex_);
  damaged_.erase(id);
  if (is_absent) return std::nullopt;
  return std::move(*record);
}

Result<> JobStore::create(const JobLock& lock, JobRecord& record,
                          const std::function<Result<>()>& stage) {
  if (record.state != JobState::waiting && record.state != JobState::queued)
    broken_invariant("a new job must be waiting or queued");
  const JobFolder folder = state_.job(lock.id());
  forget_earlier_job(record);
  // A folder with no record may still hold files.
  trash_.discard(folder.path);
  Result<> written = write_new_job(folder, record, stage);
  if (!written) trash_.discard(folder.path);
  return written;
}

Result<> JobStore::advance(const JobLock& lock, JobRecord& record, const StateChange& change) {
  const auto transition = find_transition(record.state, change.to);
  if (!transition) {
    broken_invariant(
        fmt::format("a {} job cannot become {}", name_in(record.state), name_in(change.to)));
  }
  const JobFolder folder = state_.job(lock.id());
  record.state = change.to;
  record.detail = shortened(change.detail, detail_limit);
  if (transition->durability == Durability::in_memory) return {};
  if (has_ended(record.state)) {
    record.attempt = change.attempt;
    return write_end(folder, record, transition->durability);
  }
  // The receipt of a start that was refused would pass for that of the next one.
  if (record.state == JobState::queued) warn_if_failed(remove_tree(folder.receipt()));
  return write_job_record(folder, record);
}

Result<> JobStore::write_end(const JobFolder& folder, JobRecord& record, Durability durability) {
  record.ended = current_time();
  record.ended_by_age_clock = age_clock_.now();
  record.number = ++last_number_;
  record.kept = measure_kept_files(folder);
  Result<> written = write_job_record(folder, record);
  discard_staged_copy(folder);
  if (durability == Durability::synced) {
    for (const auto& path : {folder.spare_record(), folder.record()}) std::ignore = sync_path(path);
  }
  const std::scoped_lock guard(mutex_);
  if (!written) unsaved_[record.id] = record;
  kept_.add(record);
  // Whoever hears of this end must find the jobs that it pushed out gone, and `load` sees to that.
  surplus_.merge(kept_.take_surplus(age_clock_.now()));
  return written;
}

void JobStore::discard_staged_copy(const JobFolder& folder) {
  warn_if_failed(remove_tree(folder.request()));
  trash_.discard(folder.files());
}

bool JobStore::was_started(const std::string& id) const {
  struct stat status{};
  return lstat(home_.used_approval(id).c_str(), &status) == 0 || errno != ENOENT;
}

Result<> JobStore::check_room(const std::string& tenant) {
  std::unique_lock guard(mutex_);
  if (kept_.check_room(tenant)) return {};
  std::vector<KeptJob> removed = kept_.jobs_of(tenant);
  guard.unlock();
  // The operator may have removed some.
  std::erase_if(removed, [&](const KeptJob& job) { return path_exists(state_.job(job.id).path); });
  guard.lock();
  kept_.forget(tenant, removed);
  return kept_.check_room(tenant);
}

std::size_t JobStore::damaged_count() {
  const std::scoped_lock guard(mutex_);
  return damaged_.size();
}

std::vector<JobHeading> JobStore::ended_jobs() {
  const std::scoped_lock guard(mutex_);
  return kept_.headings();
}

void JobStore::set_retention(const Retention& retention) {
  const std::scoped_lock guard(mutex_);
  kept_.set_retention(retention);
}

void JobStore::drop_surplus() {
  std::unique_lock guard(mutex_);
  surplus_.merge(kept_.take_surplus(age_clock_.now()));
  const std::set<std::string> ids = surplus_;
  guard.unlock();
  for (const std::string& id : ids) {
    if (const auto job_lock = try_lock(id)) drop_if_surplus(*job_lock);
  }
}

void JobStore::drop_if_surplus(const JobLock& lock) {
  if (is_needed_ && is_needed_(lock.id())) return;
  {
    const std::scoped_lock guard(mutex_);
    if (surplus_.erase(lock.id()) == 0) return;
    unsaved_.erase(lock.id());
  }
  trash_.discard(state_.job(lock.id()).path);
}

// An id comes back if the operator removes a job's folder, or restores an older copy of it. The
// earlier job's age must not have the new one dropped.
void JobStore::forget_earlier_job(const JobRecord& record) {
  const std::scoped_lock guard(mutex_);
  kept_.forget_id(record.tenant, record.id);
  surplus_.erase(record.id);
}

bool JobStore::save() {
  age_clock_.save();
  std::unique_lock guard(mutex_);
  const std::map<std::string, JobRecord> due = unsaved_;
  guard.unlock();
  for (const auto& [id, record] : due) {
    const JobLock job_lock = lock(id);
    guard.lock();
    const auto held = unsaved_.find(id);
    const bool is_still_due = held != unsaved_.end() && held->second.number == record.number;
    guard.unlock();
    if (!is_still_due || !write_job_record(state_.job(id), record)) continue;
    const std::scoped_lock erasing(mutex_);
    unsaved_.erase(id);
  }
  guard.lock();
  return unsaved_.empty();
}

void JobStore::note_damage(const std::string& id, const Error& error) {
  {
    const std::scoped_lock guard(mutex_);
    if (!damaged_.insert(id).second) return;
  }
  warn(fmt::format("job {} has no sound record, so its folder is left as it is: {}", id,
                   error.message));
}

}  // namespace policyc::gateway
