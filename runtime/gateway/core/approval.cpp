#include "runtime/gateway/core/approval.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <set>
#include <utility>

#include "runtime/admission/signers.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway {
namespace {

constexpr std::string_view rejection_mark = "rejected:";

struct Changes {
  std::set<int> watches;
  bool may_affect_all = false;
};

// A signer's roles may change after it has signed, so a new trust store affects every job.
Changes read_changes(int inotify, int home_watch, std::string_view trust_file) {
  Changes changes;
  std::array<char, 8192> buffer{};
  for (ssize_t filled = 0; (filled = read(inotify, buffer.data(), buffer.size())) > 0;) {
    for (std::size_t at = 0; std::cmp_less(at, filled);) {
      inotify_event event{};
      std::memcpy(&event, &buffer[at], sizeof event);
      const std::string_view name = event.len > 0 ? &buffer[at + sizeof event] : "";
      if ((event.mask & IN_Q_OVERFLOW) != 0 || (event.wd == home_watch && name == trust_file))
        changes.may_affect_all = true;
      changes.watches.insert(event.wd);
      at += sizeof event + event.len;
    }
  }
  return changes;
}

}  // namespace

Result<> check_approved(const Offers& offers, const JobRecord& record) {
  const JobFolder folder = offers.config.state.job(record.id);
  const auto request = read_envelope(folder.request(), request_payload_type);
  if (!request || digest_of(request->payload) != record.request_digest) {
    return fail("the request's file is no longer the one that was frozen");
  }
  const TrustStore trust = TRY(read_trust(offers.config.home));
  admission::Signatures signatures = TRY(admission::check_signatures(*request, trust, "request"));
  // A role given to our key since the start must not let it stand in for a person.
  const auto own = signatures.roles_by_key.find(offers.key.public_key().id());
  if (own != signatures.roles_by_key.end()) own->second = {gateway_role};
  const Offer* offer = offers.offer_of(record);
  if (offer == nullptr) return fail("its policy has changed");
  TRY(admission::fill_roles(signatures, offer->bundle.approval.require, "request"));
  return {};
}

Decision rejection_for(std::string_view reason) {
  return {true, "a person rejected it" +
                    (trim(reason).empty() ? "" : ": " + printable(shortened(reason, 600)))};
}

std::optional<Decision> read_decision(const JobFolder& folder) {
  const auto text = read_link(AT_FDCWD, folder.decision());
  if (!text) return std::nullopt;
  if (!text->starts_with(rejection_mark)) return Decision{};
  return Decision{true, text->substr(rejection_mark.size())};
}

Result<Decision> decide(const JobFolder& folder, const Decision& decision) {
  const std::string text =
      decision.is_rejection ? std::string(rejection_mark) + decision.reason : "approved";
  if (symlink(text.c_str(), folder.decision().c_str()) == 0) return decision;
  if (errno != EEXIST) return fail_errno("cannot record the decision");
  if (auto earlier = read_decision(folder)) return std::move(*earlier);
  return fail("cannot read the earlier decision");
}

Result<std::vector<JobRecord>> waiting_jobs(const GatewayConfig& config) {
  std::vector<JobRecord> waiting;
  if (!path_exists(config.state.jobs())) return waiting;
  for (const std::string& id : TRY(list_folder(config.state.jobs()))) {
    if (!is_job_id(id)) continue;
    const JobFolder folder = config.state.job(id);
    auto record = read_job_record(folder);
    if (!record && record.error().kind != ErrorKind::no_job_record) warn(record.error().message);
    if (!record) continue;
    if (record->state == JobState::waiting && record->expires > current_time() &&
        !read_decision(folder)) {
      waiting.push_back(std::move(*record));
    }
  }
  std::ranges::sort(waiting, {}, &JobRecord::created);
  return waiting;
}

Result<ApprovalWatch> ApprovalWatch::open(const GatewayConfig& config, Fd wakeup) {
  Fd changes(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!changes) return fail_errno("cannot watch for approvals with inotify");
  const int home_watch = inotify_add_watch(changes.get(), config.home.path().c_str(), IN_MOVED_TO);
  if (home_watch < 0) return fail_errno("cannot watch {}", config.home.path());
  return ApprovalWatch(config, std::move(changes), home_watch, std::move(wakeup));
}

ApprovalWatch::ApprovalWatch(const GatewayConfig& config, Fd changes, int home_watch, Fd wakeup)
    : state_(config.state),
      trust_file_(base_name(config.home.trust())),
      changes_(std::move(changes)),
      home_watch_(home_watch),
      wakeup_(std::move(wakeup)) {}

std::vector<JobHandle> ApprovalWatch::jobs_to_review(const std::vector<UnstartedJob>& jobs) {
  const Changes changes = read_changes(changes_.get(), home_watch_, trust_file_);
  std::set<JobHandle> waiting;
  for (const UnstartedJob& job : jobs) {
    if (job.state == JobState::waiting) waiting.insert(job.handle);
  }
  std::erase_if(watches_, [&](const auto& watch) {
    if (waiting.contains(watch.first)) return false;
    inotify_rm_watch(changes_.get(), watch.second);
    return true;
  });

  std::vector<JobHandle> due;
  watches_all_ = true;
  for (const UnstartedJob& job : jobs) {
    if (job.state != JobState::waiting) continue;
    if (const auto known = watches_.find(job.handle); known != watches_.end()) {
      if (changes.may_affect_all || changes.watches.contains(known->second))
        due.push_back(job.handle);
      continue;
    }
    const int watch = inotify_add_watch(changes_.get(), state_.job(job.id).path.c_str(),
                                        IN_MOVED_TO | IN_CLOSE_WRITE | IN_CREATE);
    if (watch >= 0) watches_[job.handle] = watch;
    watches_all_ = watches_all_ && watch >= 0;
    // It may have been signed before the watch began.
    due.push_back(job.handle);
  }
  return due;
}

void ApprovalWatch::wait(Duration patience) const {
  std::array<pollfd, 2> wanted{{{changes_.get(), POLLIN, 0}, {wakeup_.get(), POLLIN, 0}}};
  poll(wanted.data(), wanted.size(), static_cast<int>(patience.count()));
  eventfd_t ignored = 0;
  eventfd_read(wakeup_.get(), &ignored);
}

void ApprovalWatch::wake() const { eventfd_write(wakeup_.get(), 1); }

}  // namespace policyc::gateway
