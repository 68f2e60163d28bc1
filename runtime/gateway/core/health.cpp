#include "runtime/gateway/core/health.h"

#include <sys/stat.h>

#include <cerrno>

#include "runtime/home/host_settings.h"
#include "runtime/evidence/health.h"
#include "runtime/evidence/log.h"
#include "runtime/gateway/core/job_record.h"

namespace policyc::gateway {
namespace {

constexpr Size short_log = mebibytes(4);  // read in a few milliseconds
constexpr std::chrono::milliseconds patience(250);
constexpr std::int64_t rest_per_work = 50;

Result<> check_policies(const GatewayConfig& config, const Standing& standing) {
  for (const auto& [name, error] : standing.unusable) {
    if (error.system_code == EKEYREVOKED)
      return fail("the signer of a bundle is revoked: {}", error.message);
  }
  if (standing.unusable.empty() || standing.unusable.size() < config.policies.size()) return {};
  return fail("no policy can be used: {}", standing.unusable.begin()->second.message);
}

}  // namespace

Result<> check_room_for_jobs(const GatewayConfig& config) {
  TRY(evidence::check_disk_room(config.home));
  TRY(evidence::check_disk_room(jobs_folder(config)));
  return evidence::check_log_quota(config.home, TRY(read_host_settings(config.home)).evidence_bytes);
}

Result<> HealthCheck::check(const Standing& standing) {
  TRY(standing.gateway);
  TRY(check_room_for_jobs(config_));
  TRY(evidence::check_log_end(config_.home));
  TRY(check_chain());
  return check_policies(config_, standing);
}

// A long log is read on a thread of its own, with long rests between, and the last verdict stands
// meanwhile.
Result<> HealthCheck::check_chain() {
  struct stat status{};
  if (stat(evidence::log_path(config_.home).c_str(), &status) != 0) return {};
  if (std::cmp_less(status.st_size, short_log.bytes)) return evidence::check_log_chain(config_.home);

  const std::string version = fmt::format("{} {} {}.{}", status.st_ino, status.st_size,
                                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  const std::scoped_lock lock(mutex_);
  if (!next_verdict_.valid() && version != checked_version_ &&
      monotonic_time() >= verdict_.stale_after) {
    try {
      next_verdict_ = std::async(std::launch::async, [&home = config_.home] {
        const std::int64_t start = monotonic_time().milliseconds;
        Result<> result = evidence::check_log_chain(home);
        const std::int64_t end = monotonic_time().milliseconds;
        return ChainVerdict{std::move(result), {end + (rest_per_work * (end - start))}};
      });
    } catch (const std::system_error& error) {
      return fail("cannot start a thread: {}", error.what());
    }
    checked_version_ = version;
    next_verdict_.wait_for(patience);
  }
  if (next_verdict_.valid() &&
      next_verdict_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    verdict_ = next_verdict_.get();
  return verdict_.result;
}

}  // namespace policyc::gateway
