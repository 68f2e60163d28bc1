#include "runtime/gateway/core/health.h"

#include <sys/stat.h>

#include <system_error>
#include <utility>

#include "runtime/admission/signers.h"
#include "runtime/base/file.h"
#include "runtime/evidence/health.h"
#include "runtime/evidence/log.h"
#include "runtime/home/host_settings.h"

namespace policyc::gateway {
namespace {

constexpr Size short_log = mebibytes(4);  // read in a few milliseconds
constexpr Duration patience(250);
constexpr std::int64_t rest_per_work = 50;

Result<> check_signers(const Offers& offers, std::map<std::string, Error>& unusable) {
  const TrustStore trust = TRY(read_trust(offers.config.home));
  const auto host = read_host_settings(offers.config.home);
  // Its errors may quote the file, and anybody may be told this one.
  if (!host) return fail("host.json cannot be used; `policyrun doctor` says why");
  for (const auto& [name, offer] : offers.by_name) {
    if (auto published = admission::check_published(offer.envelope, trust, *host); !published)
      unusable.emplace(name, std::move(published.error()));
  }
  return check_gateway_key(offers.key.public_key(), trust);
}

Result<> check_policies(const GatewayConfig& config, const TrustStatus& trust) {
  for (const auto& [name, error] : trust.unusable) {
    if (error.kind == ErrorKind::signer_revoked)
      return fail("the signer of a bundle is revoked: {}", error.text());
  }
  if (trust.unusable.empty() || trust.unusable.size() < config.policies.size()) return {};
  return fail("no policy can be used: {}", trust.unusable.begin()->second.text());
}

}  // namespace

Result<> RecentCheck::answer(const std::function<Result<>()>& check) {
  const std::scoped_lock lock(mutex_);
  if (monotonic_time() >= stale_after_) {
    last_ = check();
    stale_after_ = monotonic_time() + seconds(2);
  }
  return last_;
}

TrustStatus TrustCheck::of(const Offers& offers) {
  std::string files = std::to_string(offers.reloads) + " ";
  for (const std::string& path : {offers.config.home.trust(), offers.config.home.settings()}) {
    const auto text = read_file(path, mebibytes(16));
    files += text ? digest_of(*text).hex() : text.error().message;
  }
  const std::scoped_lock lock(mutex_);
  if (files != checked_files_) {
    status_.unusable = offers.withheld;
    status_.gateway = check_signers(offers, status_.unusable);
    // An error may pass, as when descriptors have run out.
    checked_files_ = status_.gateway ? std::move(files) : "";
  }
  return status_;
}

Result<> check_room_for_jobs(const GatewayConfig& config) {
  TRY(evidence::check_disk_room(config.home.path()));
  TRY(evidence::check_disk_room(config.state.jobs()));
  return evidence::check_log_quota(config.home,
                                   TRY(read_host_settings(config.home)).evidence_bytes);
}

Result<> HealthCheck::check(const GatewayConfig& config, const TrustStatus& trust) {
  TRY(trust.gateway);
  TRY(check_room_for_jobs(config));
  TRY(evidence::check_log_end(home_));
  TRY(check_chain());
  return check_policies(config, trust);
}

// A long log is read on a thread of its own, with long rests between, and the last verdict stands
// meanwhile.
Result<> HealthCheck::check_chain() {
  struct stat status{};
  if (stat(home_.log().c_str(), &status) != 0) return {};
  if (std::cmp_less(status.st_size, short_log.bytes)) return evidence::check_log_chain(home_);

  const std::string version = fmt::format("{} {} {}.{}", status.st_ino, status.st_size,
                                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  const std::scoped_lock lock(mutex_);
  if (!next_verdict_.valid() && version != checked_version_ &&
      monotonic_time() >= verdict_.stale_after) {
    try {
      next_verdict_ = std::async(std::launch::async, [&home = home_] {
        const Instant start = monotonic_time();
        Result<> result = evidence::check_log_chain(home);
        const Instant end = monotonic_time();
        return ChainVerdict{std::move(result), end + (rest_per_work * (end - start))};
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
