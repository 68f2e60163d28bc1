#include "runtime/admission/single_use.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <tuple>

#include "runtime/admission/signers.h"
#include "runtime/base/text.h"
#include "runtime/evidence/journal.h"
#include "runtime/evidence/log.h"
#include "runtime/home/trust_store.h"

namespace policyc::admission {
namespace {

constexpr Duration clock_tolerance = seconds(60);
constexpr Duration least_jump = std::chrono::hours(1);
constexpr Size room_for_a_job = kibibytes(16);  // a receipt of ordinary length

// The latest expiry of any forgotten approval.
Result<Timestamp> read_horizon(const Home& home) {
  const auto text = read_file(home.approval_horizon(), kibibytes(1));
  if (!text && text.error().system_code == ENOENT) return Timestamp{};
  if (!text) return Failure(text.error());
  return within(home.approval_horizon(), parse_timestamp(trim(*text)));
}

std::string boot_id() {
  return std::string(trim(read_file("/proc/sys/kernel/random/boot_id", {64}).value_or("")));
}

Timestamp boot_time() {
  struct sysinfo system{};
  sysinfo(&system);
  return current_time() - seconds(system.uptime);
}

std::optional<Timestamp> noted_boot_time(const Home& home, const std::string& boot) {
  const std::string text = read_file(home.clock_note(), kibibytes(1)).value_or("");
  const auto fields = split(trim(text), ' ');
  if (fields.size() != 2 || fields[0] != boot) return std::nullopt;
  const auto time = parse_timestamp(fields[1]);
  return time ? std::optional(*time) : std::nullopt;
}

// Notes when this boot began, by the clock as it stands at the boot's first job. The time since the
// boot never jumps, so a later reading shows whether the clock has.
void note_clock(const Home& home) {
  const std::string boot = boot_id();
  if (boot.empty() || noted_boot_time(home, boot)) return;
  std::ignore =
      replace_file(home.clock_note(), fmt::format("{} {}\n", boot, to_string(boot_time())), 0600);
}

std::vector<Digest> file_digests(const Request& request) {
  std::set<Digest> digests;
  const auto add = [&](const FileList& files) {
    for (const ListedFile& file : files) {
      if (file.digest && file.size.bytes > 0) digests.insert(*file.digest);
    }
  };
  add(request.code);
  for (const auto& [name, files] : request.inputs) add(files);
  if (request.standard_input) add({*request.standard_input});
  return {digests.begin(), digests.end()};
}

Failure already_used(const Request& request) {
  return fail(
      "the request was already used: an approval starts one job, once (`policyrun show {}`)",
      request.job_id.substr(0, 12));
}

Result<> check_time(const Request& request) {
  const Timestamp now = current_time();
  if (now >= request.expires) return fail("the request expired at {}", to_string(request.expires));
  // Otherwise a late `created` would stretch the policy's `valid`.
  if (request.created > now + clock_tolerance) {
    return fail("the request is dated {}, which is in this host's future",
                to_string(request.created));
  }
  return {};
}

Result<> check_still_trusted(const Home& home, const Request& request, const Receipt& admitted) {
  const TrustStore trust = TRY(read_trust(home));
  TRY(check_not_revoked(trust, request.bundle_digest));
  TRY(check_not_revoked(trust, admitted.bundle_signers));
  return check_not_revoked(trust, admitted.approvers);
}

Result<> mark_and_log(const Home& home, const Request& request, const Receipt& admitted) {
  const PrivateKey key = TRY(home.read_private_key());
  TRY(make_folders(home.used_approvals(), 0700));
  Json started = to_json(evidence::JobStart{admitted, file_digests(request)});
  // The receipt repeats the start, which a long command can make large.
  const std::uint64_t own_room = 2 * canonical_json(started).size();
  evidence::LockedLog log = TRY(evidence::LockedLog::open(home));
  TRY(check_time(request));
  if (request.expires <= TRY(read_horizon(home))) {
    return fail(
        "the request expires before approvals that `prune` has forgotten; is the clock right?");
  }
  TRY(check_still_trusted(home, request, admitted));
  // A disk that fills meanwhile should cost no running job its receipt.
  const std::size_t running = TRY(evidence::running_attempts(home)).size();
  TRY(log.reserve({own_room + (room_for_a_job.bytes * running)}));
  note_clock(home);

  const std::string marker = home.used_approval(request.job_id);
  if (symlink((to_string(request.expires) + " " + admitted.attempt).c_str(), marker.c_str()) != 0) {
    return errno == EEXIST ? already_used(request) : fail_errno("cannot record the approval's use");
  }
  // In this order, a journalling file system commits both in the first sync.
  Result<> recorded = log.append(evidence::Event::started, std::move(started), key);
  if (!recorded) unlink(marker.c_str());
  return recorded;
}

}  // namespace

Result<> check_usable(const Home& home, const Request& request) {
  if (struct stat status{}; lstat(home.used_approval(request.job_id).c_str(), &status) == 0)
    return already_used(request);
  return check_time(request);
}

Result<> use_approval(const Home& home, const Request& request, const Receipt& admitted) {
  TRY(mark_and_log(home, request, admitted));
  // Other jobs need not wait for this sync, so the log's lock is gone by now.
  Result<> synced = sync_path(home.used_approvals());
  if (!synced) unlink(home.used_approval(request.job_id).c_str());
  return synced;
}

std::optional<std::string> attempt_that_used(const Home& home, const std::string& job_id) {
  const auto target = read_link(AT_FDCWD, home.used_approval(job_id));
  if (!target) return std::nullopt;
  return std::string(split(*target, ' ').back());
}

Result<std::size_t> forget_expired(const Home& home, Timestamp cutoff) {
  if (!path_exists(home.used_approvals())) return 0;
  // The lock keeps an approval from being used between the two steps.
  const evidence::LockedLog log = TRY(evidence::LockedLog::open(home));
  Timestamp horizon = TRY(read_horizon(home));
  std::vector<std::string> expired;
  for (const std::string& job_id : TRY(list_folder(home.used_approvals()))) {
    const std::string target = read_link(AT_FDCWD, home.used_approval(job_id)).value_or("");
    const auto expiry = parse_timestamp(split(target, ' ').front());
    if (!expiry || *expiry >= cutoff) continue;
    horizon = std::max(horizon, *expiry);
    expired.push_back(job_id);
  }
  if (!expired.empty())
    TRY(replace_file_durably(home.approval_horizon(), to_string(horizon) + "\n", 0600));
  for (const std::string& job_id : expired) TRY(remove_tree(home.used_approval(job_id)));
  return expired.size();
}

Duration clock_lead(const Home& home) {
  const auto noted = noted_boot_time(home, boot_id());
  if (!noted) return {};
  const Duration lead = boot_time() - *noted;
  return lead < least_jump ? Duration{} : lead;
}

}  // namespace policyc::admission
