#include "runtime/evidence/health.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "runtime/evidence/log.h"
#include "runtime/evidence/log_reader.h"

namespace policyc::evidence {
namespace {

constexpr Size default_log_quota = mebibytes(4096);  // about a million small jobs
constexpr Size least_free_space = kibibytes(256);
constexpr std::uint64_t least_free_inodes = 32;

Failure damaged(const Home& home, std::string_view how) {
  return with_advice(fail("the evidence log {} is damaged: {}", home.log(), how),
                     "see `policyrun audit`");
}

std::uint64_t first_kept_by(std::string_view line) {
  const auto record = parse_record(line);
  const Json* kept = record ? record->data.find("first_kept") : nullptr;
  return kept != nullptr && kept->is_number() ? static_cast<std::uint64_t>(kept->number()) : 1;
}

}  // namespace

Result<> check_log_end(const Home& home) {
  // Using an approval leaves a record. So does changing the trust store, which makes its lock.
  const bool had_records = path_exists(home.used_approvals()) ||
                           (path_exists(home.trust()) && path_exists(home.trust_lock()));
  if (had_records && !check_log_available(home)) {
    return with_advice(fail("the evidence log {} is missing or empty", home.log()),
                       "restore it, or run a job to begin anew");
  }
  // A writer may have been between the head and the log.
  return peek_at_log_end(home) ? Result<>() : peek_at_log_end(home);
}

Result<> check_log_chain(const Home& home) {
  std::optional<Digest> previous;
  std::uint64_t count = 0;
  std::uint64_t first = 1;
  std::uint64_t first_kept = 1;
  std::string last;
  TRY(for_each_line(home, [&](std::string_view line) -> Result<> {
    if (++count == 1) {
      first = sequence_in(line).value_or(1);
    } else if (previous_in(line) != previous) {
      return damaged(home, fmt::format("line {} does not follow from the line before", count));
    }
    if (may_be(line, Event::pruned)) first_kept = std::max(first_kept, first_kept_by(line));
    previous = digest_of(line);
    last = line;
    return {};
  }));
  if (count == 0) return {};
  if (first > first_kept) return damaged(home, "its first records are missing");
  const auto record = parse_record(last);
  if (record && is_signed_by(*record, TRY(home.read_public_key()))) return {};
  return damaged(home, fmt::format("line {} is not as this host signed it", count));
}

Result<> check_log_quota(const Home& home, std::optional<std::uint64_t> evidence_bytes) {
  const Size quota{evidence_bytes.value_or(default_log_quota.bytes)};
  struct stat status{};
  if (stat(home.log().c_str(), &status) != 0 || std::cmp_less(status.st_size, quota.bytes))
    return {};
  return with_advice(fail("the evidence log has reached its quota of {}", to_string(quota)),
                     "copy it elsewhere and run `policyrun prune --older-than AGE`, or raise "
                     "`evidence_bytes` in host.json");
}

Result<> check_disk_room(const std::string& folder) {
  struct statvfs disk{};
  if (access(folder.c_str(), W_OK) != 0 || statvfs(folder.c_str(), &disk) != 0)
    return fail_errno("cannot write to {}", folder);
  // A file system that sets no bound reports a total of zero.
  const std::uint64_t blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  if (disk.f_blocks > 0 && blocks * disk.f_frsize < least_free_space.bytes)
    return with_advice(fail("the disk that holds {} is full", folder), "free some space on it");
  if (disk.f_files > 0 && disk.f_favail < least_free_inodes) {
    return with_advice(fail("the disk that holds {} is full: it has no inodes left", folder),
                       "remove some files");
  }
  return {};
}

}  // namespace policyc::evidence
