#include "runtime/gateway/core/kept_jobs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/walk.h"

namespace policyc::gateway {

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
       walk_folder(out.get(), Folders::listed).value_or(std::vector<FolderEntry>{}))
    add(std::max<std::uint64_t>(entry.size.bytes, 1));
  return total;
}

void KeptJobs::add(const JobRecord& record) {
  Tenant& tenant = tenants_[record.tenant];
  tenant.jobs.push_back(
      {record.id, record.ended.value_or(record.created), record.ended_by_age_clock, record.kept});
  tenant.size.bytes += record.kept.bytes;
}

void KeptJobs::forget_namesake(const JobRecord& record) {
  Tenant& tenant = tenants_[record.tenant];
  const auto earlier = std::ranges::find(tenant.jobs, record.id, &Entry::id);
  if (earlier == tenant.jobs.end()) return;
  tenant.size.bytes -= earlier->size.bytes;
  tenant.jobs.erase(earlier);
}

// Both clocks must agree, unless the date is plainly wrong. The AgeClock alone would be misled by a
// home that has moved to another machine.
bool KeptJobs::is_old(const Entry& job, Duration now) const {
  const std::int64_t by_date = current_time().unix_milliseconds - job.ended.unix_milliseconds;
  const std::int64_t limit = config_.keep_for.milliseconds;
  return now.milliseconds - job.ended_by_age_clock.milliseconds > limit &&
         (by_date > limit || by_date < 0);
}

std::vector<std::string> KeptJobs::take_surplus(Duration now) {
  std::vector<std::string> ids;
  for (auto& [name, tenant] : tenants_) {
    auto& jobs = tenant.jobs;
    while (jobs.size() > config_.keep_jobs || (!jobs.empty() && is_old(jobs.front(), now))) {
      tenant.size.bytes -= jobs.front().size.bytes;
      ids.push_back(std::move(jobs.front().id));
      jobs.pop_front();
    }
  }
  return ids;
}

Result<> KeptJobs::check_room(const std::string& tenant) {
  auto& [jobs, size] = tenants_[tenant];
  if (size < config_.keep_bytes) return {};
  // The operator may have removed some.
  std::erase_if(jobs, [&, &total = size](const Entry& job) {
    const bool is_gone = !path_exists(JobFolder(config_, job.id).path);
    if (is_gone) total.bytes -= job.size.bytes;
    return is_gone;
  });
  if (size < config_.keep_bytes) return {};
  return fail(
      "your tenant's kept results have reached `keep_bytes` ({}); wait until some are older than "
      "`keep_for`, or ask the operator to remove some or raise `keep_bytes`",
      to_string(config_.keep_bytes));
}

}  // namespace policyc::gateway
