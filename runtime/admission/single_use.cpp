#include "runtime/admission/single_use.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "runtime/admission/trust.h"
#include "runtime/evidence/clock_watch.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/running.h"
#include "runtime/home/home.h"
#include "runtime/base/text.h"

namespace policyc::admission {
namespace {

constexpr Duration clock_tolerance = seconds(60);
constexpr Size room_for_a_job = kibibytes(16);  // a receipt of ordinary length

std::string marker_path(const std::string& home, const std::string& job_id) {
  return home + "/used/" + job_id;
}

std::string horizon_path(const std::string& home) { return home + "/used/horizon"; }

// The latest expiry of any forgotten approval.
Result<Timestamp> read_horizon(const std::string& home) {
  const auto text = read_file(horizon_path(home), kibibytes(1));
  if (!text && text.error().system_code == ENOENT) return Timestamp{};
  if (!text) return Failure(text.error());
  return within(horizon_path(home), parse_timestamp(trim(*text)));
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
  if (request.created.unix_milliseconds > now.unix_milliseconds + clock_tolerance.milliseconds) {
    return fail("the request is dated {}, which is in this host's future",
                to_string(request.created));
  }
  return {};
}

Result<> mark_and_log(const std::string& home, const Request& request, const Receipt& admitted) {
  const PrivateKey key = TRY(read_host_private_key(home));
  TRY(make_folders(home + "/used", 0700));
  Json started = to_json(evidence::JobStart{admitted, file_digests(request)});
  // The receipt repeats the start, which a long command can make large.
  const std::uint64_t own_room = 2 * canonical_json(started).size();
  evidence::LockedLog log = TRY(evidence::LockedLog::open(home));
  TRY(check_time(request));
  if (request.expires <= TRY(read_horizon(home))) {
    return fail(
        "the request expires before approvals that `prune` has forgotten; is the clock right?");
  }
  TRY(check_not_revoked(TRY(read_trust(home)), admitted));
  // A disk that fills meanwhile should cost no running job its receipt.
  TRY(log.reserve({own_room + (room_for_a_job.bytes * evidence::running_attempts(home).size())}));
  evidence::note_clock(home);

  const std::string marker = marker_path(home, request.job_id);
  if (symlink((to_string(request.expires) + " " + admitted.attempt).c_str(), marker.c_str()) != 0) {
    return errno == EEXIST ? already_used(request) : fail_errno("cannot record the approval's use");
  }
  // In this order, a journalling file system commits both in the first sync.
  Result<> recorded = log.append(evidence::Event::started, std::move(started), key);
  if (!recorded) unlink(marker.c_str());
  return recorded;
}

}  // namespace

Result<> check_usable(const std::string& home, const Request& request) {
  if (struct stat status{}; lstat(marker_path(home, request.job_id).c_str(), &status) == 0)
    return already_used(request);
  return check_time(request);
}

Result<> use_approval(const std::string& home, const Request& request, const Receipt& admitted) {
  TRY(mark_and_log(home, request, admitted));
  // Other jobs need not wait for this sync, so the log's lock is gone by now.
  Result<> synced = sync_path(home + "/used");
  if (!synced) unlink(marker_path(home, request.job_id).c_str());
  return synced;
}

std::optional<std::string> attempt_that_used(const std::string& home, const std::string& job_id) {
  const auto target = read_link(AT_FDCWD, marker_path(home, job_id));
  if (!target) return std::nullopt;
  return std::string(split(*target, ' ').back());
}

Result<std::size_t> forget_expired(const std::string& home, Timestamp cutoff) {
  if (!path_exists(home + "/used")) return 0;
  // The lock keeps an approval from being used between the two steps.
  const evidence::LockedLog log = TRY(evidence::LockedLog::open(home));
  Timestamp horizon = TRY(read_horizon(home));
  std::vector<std::string> expired;
  for (const std::string& job_id : TRY(list_folder(home + "/used"))) {
    const std::string target = read_link(AT_FDCWD, marker_path(home, job_id)).value_or("");
    const auto expiry = parse_timestamp(split(target, ' ').front());
    if (!expiry || *expiry >= cutoff) continue;
    horizon = std::max(horizon, *expiry);
    expired.push_back(job_id);
  }
  if (!expired.empty())
    TRY(replace_file_durably(horizon_path(home), to_string(horizon) + "\n", 0600));
  for (const std::string& job_id : expired) TRY(remove_tree(marker_path(home, job_id)));
  return expired.size();
}

}  // namespace policyc::admission
