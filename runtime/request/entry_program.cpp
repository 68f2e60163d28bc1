#include "runtime/request/entry_program.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"
#include "runtime/request/job_view.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc {
namespace {

constexpr std::size_t most_remembered = 256;
// A write through a shared mapping need not move the change time.
constexpr Duration longest_memory = seconds(60);
// Two changes within one tick of a file system's clock get the same time.
constexpr std::time_t settling_seconds = 2;

using Version = std::tuple<dev_t, ino_t, off_t, std::time_t, long>;

// A gateway names the same few programs in every request, and an interpreter takes milliseconds to
// hash. A wrong answer could only get a job refused: the runtime hashes the program for itself.
class DigestCache {
 public:
  std::optional<Digest> find(const Version& version) {
    const std::scoped_lock lock(mutex_);
    const Instant now = monotonic_time();
    if (now - emptied_ > longest_memory) {
      digests_.clear();
      emptied_ = now;
    }
    const auto found = digests_.find(version);
    if (found == digests_.end()) return std::nullopt;
    return found->second;
  }

  void add(const Version& version, const Digest& digest) {
    const std::scoped_lock lock(mutex_);
    if (digests_.size() < most_remembered) digests_[version] = digest;
  }

 private:
  std::mutex mutex_;
  std::map<Version, Digest> digests_;
  Instant emptied_ = monotonic_time();
};

// Remembers a file's digest until the file changes, for a minute at most. Any thread may call it.
Result<Digest> digest_of_program_file(const std::string& path) {
  static DigestCache cache;
  const Fd file = TRY(open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot read {}", path);
  const Version version{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec};
  if (const auto known = cache.find(version)) return *known;
  const bool has_settled = status.st_ctim.tv_sec + settling_seconds < std::time(nullptr);
  Digest digest = TRY(measure_file(file.get(), {largest_quantity})).digest;
  if (has_settled) cache.add(version, digest);
  return digest;
}

Result<Digest> digest_of_program(const std::string& path, const Request& request,
                                 const Bundle& bundle, const StoredRoots& roots) {
  const auto viewed = view_file(path, bundle.mounts, request, roots);
  if (!viewed) return of_kind(ErrorKind::no_such_program, Failure(viewed.error()));
  const ViewedFile& file = *viewed;
  if (!file.mount->executable) {
    return fail("it leads to {}, which no `execute` rule covers", file.path);
  }
  if (!file.has_execute_bit) return fail("{} has no execute bit; `chmod +x` it", file.path);
  if (file.digest) return *file.digest;
  return digest_of_program_file(file.host_path);
}

// For a command of which no candidate matches `run`.
Failure not_allowed(const std::vector<std::string>& candidates, const Request& request,
                    const Bundle& bundle, const StoredRoots& roots) {
  const auto existing = std::ranges::find_if(candidates, [&](const std::string& path) {
    return view_file(path, bundle.mounts, request, roots).has_value();
  });
  const std::vector<std::string> programs = entry_programs(bundle.process);
  const auto is_named = [&](const std::string& pattern) {
    return existing != candidates.end() && pattern_matches(pattern, *existing);
  };
  if (std::ranges::any_of(programs, is_named))
    return Failure(check_command_rules(request.command, *existing, bundle.process).error());
  return fail("the policy does not let `{}` be the entry program; its `run` rules allow {}",
              existing == candidates.end() ? request.command.front() : *existing,
              programs.empty() ? "nothing" : join(programs, ", "));
}

}  // namespace

Result<EntryProgram> find_entry_program(const Request& request, const Bundle& bundle,
                                        const StoredRoots& roots) {
  const std::string& word = request.command.front();
  const std::vector<std::string> candidates = paths_named_by(word, bundle.process);
  if (candidates.empty())
    return fail("the policy sets no PATH to look `{}` up in; give the program's full path", word);
  std::optional<Error> first_error;
  for (const std::string& path : candidates) {
    if (!check_command_rules(request.command, path, bundle.process)) continue;
    const auto digest = within(fmt::format("the job could not start {}", path),
                               digest_of_program(path, request, bundle, roots));
    if (digest) return EntryProgram{path, *digest};
    if (!first_error) first_error = digest.error();
  }
  if (first_error) return Failure(*first_error);
  return not_allowed(candidates, request, bundle, roots);
}

}  // namespace policyc
