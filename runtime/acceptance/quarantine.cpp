#include "runtime/acceptance/quarantine.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <ranges>
#include <set>

#include "runtime/base/file.h"
#include "runtime/base/file_lock.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"

namespace policyc::acceptance {
namespace {

constexpr Size job_size_limit = mebibytes(256);
constexpr std::size_t job_entry_limit = 10'000;
constexpr std::size_t deepest_folder = 31;
constexpr Size total_size_limit = mebibytes(1024);
constexpr std::size_t job_limit = 100;
constexpr std::uint64_t block = 4096;  // what even an empty entry costs

std::string harmless(const std::string& name) {
  return name.starts_with('-') ? "\\x2d" + printable(name.substr(1)) : printable(name);
}

// Compressed data does not stay UTF-8 without NUL for long.
bool starts_as_text(int file) {
  std::array<char, block> buffer{};
  const ssize_t length = pread(file, buffer.data(), buffer.size(), 0);
  if (length < 0) return false;
  const std::string_view start(buffer.data(), static_cast<std::size_t>(length));
  constexpr std::size_t cut_character = 3;
  return !start.contains('\0') && find_invalid_utf8(start).value_or(block) + cut_character >= block;
}

Result<> copy_masked(int source, Size length, int copy, Redactor stream) {
  std::string buffer(std::min(length, kibibytes(64)).bytes, '\0');
  std::string clean;
  for (std::size_t left = length.bytes; left > 0; clean.clear()) {
    const std::size_t got = TRY(read_some(source, buffer.data(), std::min(left, buffer.size())));
    left = got == 0 ? 0 : left - got;
    stream.feed({buffer.data(), got}, clean);
    if (left == 0) stream.finish(clean);
    TRY(write_all(copy, clean));
  }
  return {};
}

// Without root, a job could shut us out of its files, but they are ours to open up.
void open_up(int descriptor, mode_t mode) { chmod(descriptor_path(descriptor).c_str(), mode); }

Failure why_unseen(const WalkProblem& problem) {
  if (problem.kind == WalkProblem::Kind::cannot_examine)
    return fail("cannot examine it: {}", std::strerror(problem.error.system_code));
  if (problem.kind == WalkProblem::Kind::too_many_entries)
    return fail("the rest of its entries are over the limit");
  return Failure(problem.error);
}

// Copies what it can, within one job's limits, and says in the index what it could not.
class Copier {
 public:
  Copier(int target, const Receipt& receipt, const Redactor& redactor)
      : target_(target), redactor_(redactor), has_leak_(!receipt.leaks.empty()) {
    for (const OutputRecord& output : receipt.outputs)
      outputs_["out/" + output.file.path] = &output;
    // The inspector runs only if no secret is plainly there, so what it found cannot be masked.
    for (const Leak& leak : receipt.leaks) {
      if (!receipt.outputs.empty()) unmaskable_.insert(place_of(leak.place.substr(1)));
    }
  }

  // `top` is the folder's path in the job, without the first slash.
  Result<> copy_folder(int folder, const std::string& top) {
    open_up(folder, 0700);
    return walk_tree(
        folder, {.depth = deepest_folder, .entries = job_entry_limit - entries_},
        [&](const WalkEntry& entry) -> Result<WalkStep> {
          copy_entry(entry, join_path(top, entry.path));
          return WalkStep::go_on;
        },
        [&](const WalkProblem& problem) -> Result<> {
          if (problem.kind == WalkProblem::Kind::cannot_examine) count_entry();
          note(problem.path.empty() ? top : join_path(top, problem.path), why_unseen(problem));
          return {};
        });
  }

  Json::Array index;
  Size size;

 private:
  // The whole path is masked, because a secret with a slash can span several names.
  [[nodiscard]] std::string place_of(const std::string& path) const {
    const std::string masked = redactor_.masked(path);
    std::string place = "files";
    for (const std::string_view name : split(masked, '/'))
      place += "/" + harmless(std::string(name));
    return place;
  }

  void count_entry() {
    ++entries_;
    size.bytes += block;
  }

  void copy_entry(const WalkEntry& entry, const std::string& path) {
    count_entry();
    if (S_ISDIR(entry.status.st_mode)) {
      // If this fails, so will the walk's own attempt, and that is noted.
      if (const auto inner = open_beneath(entry.folder, entry.name, O_PATH | O_DIRECTORY))
        open_up(inner->get(), 0700);
      return;
    }
    const auto output = outputs_.find(path);
    if (output == outputs_.end() || !output->second->digest)
      note(path, copy_file(entry.folder, entry.name, entry.status, place_of(path)));
  }

  Result<> copy_file(int folder, const std::string& name, const struct stat& status,
                     const std::string& shown) {
    if (S_ISLNK(status.st_mode))
      return fail("it is a link to {}",
                  shortened(redactor_.masked(read_link(folder, name).value_or("")), 200));
    if (!S_ISREG(status.st_mode)) return fail("it is not a regular file");
    const Size length{static_cast<std::uint64_t>(status.st_size)};
    if (length > job_size_limit || size.bytes + length.bytes > job_size_limit.bytes) {
      return fail("its {} bytes are over the limit", length.bytes);
    }
    size.bytes += length.bytes;
    open_up(TRY(open_beneath(folder, name, O_PATH)).get(), 0600);
    const Fd source = TRY(open_beneath(folder, name, O_RDONLY | O_NONBLOCK));
    if (has_leak_ && !starts_as_text(source.get()))
      return fail("it is not text, and could hold a secret in a form that cannot be masked");
    if (unmaskable_.contains(shown))
      return fail("it holds a secret in a form that cannot be masked");
    const Fd parent = TRY(make_folders_beneath(target_, parent_path(shown), 0700));
    const Fd copy =
        TRY(open_beneath(parent.get(), base_name(shown), O_WRONLY | O_CREAT | O_EXCL, 0600));
    return copy_masked(source.get(), length, copy.get(), redactor_);
  }

  void note(const std::string& path, const Result<>& copied) {
    Json::Object entry{{"path", "/" + shortened(printable(redactor_.masked(path)), 1024)}};
    entry[copied ? "copy" : "not_copied"] =
        copied ? place_of(path) : redactor_.masked(copied.error().message);
    auto output = outputs_.find(path);
    if (output == outputs_.end()) output = outputs_.find(printable(path));
    if (output != outputs_.end()) {
      Json::Array findings;
      for (const std::string& finding : output->second->file.findings)
        findings.emplace_back(redactor_.masked(finding));
      entry["findings"] = std::move(findings);
    }
    index.emplace_back(std::move(entry));
  }

  int target_;
  const Redactor& redactor_;
  bool has_leak_;
  std::map<std::string, const OutputRecord*> outputs_;
  std::set<std::string> unmaskable_;  // as `place_of` gives them
  std::size_t entries_ = 0;
};

struct HeldFolder {
  std::string path;  // in the job
  Fd snapshot;
};

bool may_hold_files(const Result<Fd>& folder) {
  if (!folder) return true;
  const auto names = list_folder(folder->get());
  return !names || !names->empty();
}

bool has_unexported_files(const Receipt& receipt, sandbox::Sandbox& sandbox) {
  // A failed inspector lists nothing, and then all of /out is suspect.
  if (receipt.outputs.empty())
    return receipt.verdicts.outputs == Verdict::fail && may_hold_files(sandbox.snapshot("/out"));
  return std::ranges::any_of(receipt.outputs, [](const OutputRecord& output) {
    return !output.digest && output.file.status != FileStatus::discarded;
  });
}

Result<std::vector<HeldFolder>> folders_to_hold(const QuarantinedJob& job) {
  const bool everything = job.preserve || !job.receipt.cleanup_confirmed;
  std::vector<HeldFolder> folders;
  if (!everything && !has_unexported_files(job.receipt, job.sandbox)) return folders;
  for (const Mount& mount : job.mounts) {
    const bool is_scratch = mount.kind == MountKind::scratch || is_writable_input(mount);
    if (mount.kind == MountKind::output || (everything && is_scratch))
      folders.push_back({mount.path, TRY(job.sandbox.snapshot(mount.path))});
  }
  return folders;
}

struct HeldJob {
  std::uint64_t order = 0;  // of arrival, which no change of the clock disturbs
  Timestamp time{};
  std::string place;
  Size size;
};

// Newest first.
std::vector<HeldJob> held_jobs(const Home& home) {
  std::vector<HeldJob> jobs;
  for (const auto& name : list_folder(home.quarantine()).value_or(std::vector<std::string>{})) {
    const std::string place = home.quarantine(name);
    struct stat status{};
    if (lstat(place.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) continue;
    // One that was never finished counts as full.
    const auto size = parse_unsigned(read_file(place + "/size", kibibytes(1)).value_or(""));
    const auto order = parse_unsigned(read_file(place + "/order", kibibytes(1)).value_or(""));
    const Timestamp modified(
        seconds(status.st_mtim.tv_sec) +
        std::chrono::floor<Duration>(std::chrono::nanoseconds(status.st_mtim.tv_nsec)));
    jobs.push_back({order.value_or(0), modified, place, {size.value_or(job_size_limit.bytes)}});
  }
  std::ranges::sort(jobs, std::greater{},
                    [](const HeldJob& job) { return std::pair(job.order, job.time); });
  return jobs;
}

Result<Fd> lock_quarantine(const Home& home) {
  Fd lock = TRY(open_file(home.quarantine_lock(), O_RDWR | O_CREAT, 0600));
  TRY(lock_file(lock.get()));
  return lock;
}

// Leaves room for one more full job.
Result<> make_room(const std::vector<HeldJob>& held) {
  std::uint64_t total = job_size_limit.bytes;
  std::size_t count = 1;
  for (const HeldJob& job : held) {
    if (path_exists(job.place + "/preserved")) continue;
    total += job.size.bytes;
    if (++count > job_limit || total > total_size_limit.bytes) TRY(remove_tree(job.place));
  }
  return {};
}

Result<std::optional<std::string>> hold(const Home& home, const QuarantinedJob& job) {
  const std::vector<HeldFolder> folders = TRY(folders_to_hold(job));
  if (folders.empty()) return std::nullopt;
  const Receipt& receipt = job.receipt;
  const Fd lock = TRY(lock_quarantine(home));
  const std::vector<HeldJob> held = held_jobs(home);
  TRY(make_room(held));
  std::string place = home.quarantine(receipt.job_id.value_or(receipt.attempt));
  TRY(make_folders(place, 0700));
  TRY(replace_file(place + "/order", std::to_string(held.empty() ? 1 : held[0].order + 1), 0600));
  if (job.preserve) TRY(replace_file(place + "/preserved", "", 0600));
  const Fd target = TRY(open_file(place, O_PATH | O_DIRECTORY));
  Copier copier(target.get(), receipt, job.redactor);
  for (const auto& [path, folder] : folders) TRY(copier.copy_folder(folder.get(), path.substr(1)));

  const std::string index =
      pretty_json(Json::Object{{"format", 1},
                               {"cause", job.redactor.masked(receipt.termination.detail)},
                               {"files", std::move(copier.index)}});
  TRY(replace_file(place + "/index.json", index, 0600));
  TRY(replace_file(place + "/size", std::to_string(copier.size.bytes + index.size()), 0600));
  return place;
}

}  // namespace

Result<std::optional<std::string>> quarantine_job(const Home& home, const QuarantinedJob& job) {
  return within("the quarantine", hold(home, job));
}

Result<std::size_t> prune_quarantine(const Home& home, Timestamp cutoff) {
  const Fd lock = TRY(lock_quarantine(home));
  std::size_t dropped = 0;
  const Timestamp now = current_time();
  for (const HeldJob& job : std::views::reverse(held_jobs(home))) {
    if (job.time > now) continue;
    // Those that came after a young one are young too, whatever the clock said then.
    if (job.time >= cutoff) break;
    TRY(remove_tree(job.place));
    ++dropped;
  }
  return dropped;
}

}  // namespace policyc::acceptance
