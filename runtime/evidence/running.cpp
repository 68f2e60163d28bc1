#include "runtime/evidence/running.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/evidence/log.h"
#include "runtime/format/json_fields.h"
#include "runtime/support/file_lock.h"

namespace policyc {

constexpr std::int64_t running_format = 1;

struct StoredJob {
  RunningJob job;
  Json admitted;
};

void describe(auto& field, StoredJob& stored) {
  std::int64_t format = running_format;
  field("format", format);
  field("admitted", stored.admitted);
  field("process", stored.job.process);
  field("cgroups", stored.job.cgroups);
  field("out", stored.job.out);
  field("draft", stored.job.draft);
}

namespace {

std::string running_path(const std::string& home, const std::string& attempt) {
  return home + "/running/" + attempt;
}

bool is_unlinked(const Fd& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

Result<RunningJob> read_job(const Fd& file) {
  const Json json = TRY(parse_json(TRY(read_all(file.get(), record_size_limit))));
  TRY(check_format(json, running_format));
  auto stored = TRY(decode<StoredJob>(json));
  stored.job.admitted = TRY(parse_predicate(stored.admitted));
  return std::move(stored.job);
}

}  // namespace

Result<RunningFile> RunningFile::create(const std::string& home, const RunningJob& job) {
  TRY(make_folders(home + "/running", 0700));
  RunningFile running;
  running.path_ = running_path(home, job.admitted.attempt);
  // Until it is locked it looks abandoned, and another run may clear it away.
  while (!running.file_ || is_unlinked(running.file_)) {
    running.file_ = TRY(open_file(running.path_, O_RDWR | O_CREAT | O_EXCL, 0600));
    TRY(lock_file(running.file_.get()));
  }
  const auto written =
      write_all(running.file_.get(), canonical_json(encode(StoredJob{job, to_json(job.admitted)})));
  if (written) return running;
  running.remove();
  return Failure(within(running.path_, written).error());
}

std::optional<RunningFile> RunningFile::claim_abandoned(const std::string& home,
                                                        const std::string& attempt) {
  RunningFile running;
  running.path_ = running_path(home, attempt);
  running.file_ = open_file(running.path_, O_RDWR | O_NOFOLLOW).value_or(Fd());
  if (!running.file_ || !try_lock_file(running.file_.get()) || is_unlinked(running.file_))
    return std::nullopt;
  return running;
}

Result<RunningJob> RunningFile::read() const { return within(path_, read_job(file_)); }

void RunningFile::remove() const { unlink(path_.c_str()); }

std::vector<std::string> running_attempts(const std::string& home) {
  return list_folder(home + "/running").value_or(std::vector<std::string>{});
}

bool has_running_file(const std::string& home, const std::string& attempt) {
  return path_exists(running_path(home, attempt));
}

std::vector<ObservedJob> observe_running(const std::string& home) {
  std::vector<ObservedJob> observed;
  for (const std::string& attempt : running_attempts(home)) {
    const auto file = open_file(running_path(home, attempt), O_RDONLY);
    if (!file) continue;
    if (auto job = read_job(*file)) observed.push_back({std::move(*job), lock_holder(file->get())});
  }
  return observed;
}

}  // namespace policyc
