#include "runtime/gateway/store/retention.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "runtime/base/file.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/path.h"
#include "runtime/base/random.h"
#include "runtime/base/walk.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway {

struct AgeReading {
  std::uint32_t age_seconds = 0;
  std::uint32_t uptime_seconds = 0;
};

void describe(auto& field, AgeReading& reading) {
  field("seconds", reading.age_seconds);
  field("uptime_seconds", reading.uptime_seconds);
}

namespace {

seconds uptime() {
  struct sysinfo system{};
  sysinfo(&system);
  return seconds(system.uptime);
}

}  // namespace

// A lower uptime means a new boot, all of which has passed since. With a higher one, at least the
// difference has, whichever boot it is.
AgeClock::AgeClock(std::string path) : path_(std::move(path)) {
  const seconds up = uptime();
  const auto saved = decode_text<AgeReading>(read_file(path_, kibibytes(1)).value_or(""));
  at_boot_ = -up;
  if (!saved) return;
  const seconds saved_uptime(saved->uptime_seconds);
  at_boot_ = seconds(saved->age_seconds) - (up < saved_uptime ? seconds(0) : saved_uptime);
}

Duration AgeClock::now() const { return at_boot_ + uptime(); }

void AgeClock::advance_to(Duration reading) {
  at_boot_ = std::max(at_boot_, std::chrono::duration_cast<seconds>(reading) - uptime());
}

void AgeClock::save() const {
  const seconds up = uptime();
  const AgeReading reading{static_cast<std::uint32_t>((at_boot_ + up).count()),
                           static_cast<std::uint32_t>(up.count())};
  std::ignore = overwrite_file(path_, canonical_json(encode(reading)) + "\n");
}

Size measure_kept_files(const JobFolder& folder) {
  constexpr std::uint64_t block = 4096;
  Size total{3 * block};  // the folder, and the two copies of its record
  const auto add = [&](std::uint64_t bytes) { total.bytes += (bytes + block - 1) / block * block; };
  for (const auto& path : {folder.standard_output(), folder.standard_error(), folder.receipt()}) {
    if (struct stat status{}; lstat(path.c_str(), &status) == 0)
      add(static_cast<std::uint64_t>(status.st_size));
  }
  const Fd out = open_file(folder.out(), O_RDONLY | O_DIRECTORY).value_or(Fd());
  if (!out) return total;
  for (const FolderEntry& entry :
       list_tree(out.get(), Folders::listed).value_or(std::vector<FolderEntry>{}))
    add(std::max<std::uint64_t>(entry.size.bytes, 1));
  return total;
}

void KeptJobs::Tenant::forget_if(const auto& is_gone) {
  std::erase_if(jobs, [&](const KeptJob& job) {
    if (!is_gone(job)) return false;
    size.bytes -= job.size.bytes;
    return true;
  });
}

void KeptJobs::add(const JobRecord& record) {
  Tenant& tenant = tenants_[record.tenant];
  tenant.jobs.push_back({record.id, record.number, record.ended.value_or(record.created),
                         record.ended_by_age_clock, record.kept, heading_of(record)});
  tenant.size.bytes += record.kept.bytes;
}

std::vector<JobHeading> KeptJobs::headings() const {
  std::vector<JobHeading> all;
  for (const auto& [name, tenant] : tenants_)
    std::ranges::transform(tenant.jobs, std::back_inserter(all), &KeptJob::heading);
  return all;
}

std::vector<KeptJob> KeptJobs::jobs_of(const std::string& tenant) {
  const auto& jobs = tenants_[tenant].jobs;
  return {jobs.begin(), jobs.end()};
}

void KeptJobs::forget(const std::string& tenant, const std::vector<KeptJob>& jobs) {
  std::set<std::pair<std::string, std::uint64_t>> gone;
  for (const KeptJob& job : jobs) gone.emplace(job.id, job.number);
  tenants_[tenant].forget_if(
      [&](const KeptJob& job) { return gone.contains({job.id, job.number}); });
}

void KeptJobs::forget_id(const std::string& tenant, const std::string& id) {
  tenants_[tenant].forget_if([&](const KeptJob& job) { return job.id == id; });
}

// Both clocks must agree, unless the date is plainly wrong. The AgeClock alone would be misled by a
// home that has moved to another machine.
bool KeptJobs::is_old(const KeptJob& job, Duration now) const {
  const Duration by_date = current_time() - job.ended;
  return now - job.ended_by_age_clock > retention_.keep_for &&
         (by_date > retention_.keep_for || by_date < Duration{});
}

std::set<std::string> KeptJobs::take_surplus(Duration now) {
  std::set<std::string> ids;
  for (auto& [name, tenant] : tenants_) {
    auto& jobs = tenant.jobs;
    while (jobs.size() > retention_.keep_jobs || (!jobs.empty() && is_old(jobs.front(), now))) {
      tenant.size.bytes -= jobs.front().size.bytes;
      ids.insert(std::move(jobs.front().id));
      jobs.pop_front();
    }
  }
  return ids;
}

Result<> KeptJobs::check_room(const std::string& tenant) {
  if (tenants_[tenant].size < retention_.keep_bytes) return {};
  return beyond_keep_bytes(retention_.keep_bytes);
}

Failure beyond_keep_bytes(Size keep_bytes) {
  return fail(
      "your tenant's kept results have reached `keep_bytes` ({}); wait until some are older than "
      "`keep_for`, or ask the operator to remove some or raise `keep_bytes`",
      to_string(keep_bytes));
}

void Trash::discard(const std::string& path) {
  if (!path_exists(path)) return;
  // A full disk may have no room even for another name.
  const bool is_moved = make_folders(folder_, 0700) &&
                        std::rename(path.c_str(), join_path(folder_, random_hex(8)).c_str()) == 0;
  if (!is_moved) return warn_if_failed(remove_tree(path));
  const std::scoped_lock lock(mutex_);
  has_content_ = true;
  changed_.notify_one();
}

void Trash::start() {
  thread_ = std::thread([this] { keep_empty(); });
}

void Trash::keep_empty() {
  pthread_setname_np(pthread_self(), "trash");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return has_content_ || is_closed_; });
    if (!std::exchange(has_content_, false)) return;
    lock.unlock();
    for (const std::string& name : list_folder(folder_).value_or(std::vector<std::string>{}))
      warn_if_failed(remove_tree(join_path(folder_, name)));
    lock.lock();
  }
}

void Trash::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

}  // namespace policyc::gateway
