#include "runtime/admission/single_use.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/admission/trust.h"
#include "runtime/evidence/log.h"
#include "runtime/format/home.h"

namespace policyc {
namespace {

constexpr Duration clock_tolerance = seconds(60);

std::string marker_path(const std::string& home, const Request& request) {
  return home + "/used/" + request.job_id;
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

}  // namespace

Result<> check_usable(const std::string& home, const Request& request) {
  if (struct stat status{}; lstat(marker_path(home, request).c_str(), &status) == 0)
    return already_used(request);
  return check_time(request);
}

Result<> use_approval(const std::string& home, const Request& request, const Receipt& admitted) {
  const PrivateKey key = TRY(read_host_private_key(home));
  TRY(make_folders(home + "/used", 0700));
  LockedLog log = TRY(LockedLog::open(home));
  TRY(check_time(request));
  TRY(check_not_revoked(TRY(read_trust(home)), admitted));

  const std::string marker = marker_path(home, request);
  if (symlink(to_string(request.expires).c_str(), marker.c_str()) != 0) {
    return errno == EEXIST ? already_used(request) : fail_errno("cannot record the approval's use");
  }
  // In this order, a journalling file system commits both in the first sync.
  Result<> recorded = log.append(Event::started, to_json(admitted), key);
  if (recorded) recorded = sync_path(home + "/used");
  if (!recorded) unlink(marker.c_str());
  return recorded;
}

}  // namespace policyc
