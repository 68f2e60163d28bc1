// What callers can do, whichever transport they came by. Any thread may call any method.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <map>
#include "runtime/format/bundle.h"
#include "runtime/gateway/core/config.h"
#include "runtime/gateway/core/live_output.h"
#include "runtime/gateway/core/reply.h"

namespace policyc::gateway {

// How often `follow_job` asks whether its client is still there.
inline constexpr Duration follow_step{250};

class Cluster;
class FileCalls;
class ReviewCalls;
class SessionCalls;

// It stays good across a reload, as the caller was.
using CallerPointer = std::shared_ptr<const Caller>;

// What comes with a proposal, and is no part of it.
struct Asking {
  std::string traceparent{};
  // Is called once the proposal is on disk or refused, and has been emptied.
  std::function<void()> on_taken{};
  Placement placement = Placement::anywhere;
};

// For one whom `as_now` does not find.
Reply caller_has_changed();

class Gateway {
 public:
  // Recovers after a crash. It starts threads, which block every signal.
  // A member of a cluster needs the "HOST:PORT" at which the others reach it.
  static Result<std::unique_ptr<Gateway>> open(
      const std::string& config_path, const std::optional<std::string>& member_address = {});
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  ~Gateway();  // shuts down

  [[nodiscard]] std::shared_ptr<const GatewayConfig> config() const;
  // Reads the configuration and the bundles again, and changes nothing unless `accept` agrees too.
  // One thread at a time may call it.
  Result<> reload(const std::function<Result<>(const GatewayConfig&)>& accept);

  // Each gives null for a stranger. An empty name stands for the only caller, if there is just one.
  // The last two may give a reviewer.
  [[nodiscard]] CallerPointer caller_named(std::string_view name) const;
  [[nodiscard]] CallerPointer caller_with_token(std::string_view token) const;
  [[nodiscard]] CallerPointer caller_with_user(uid_t user) const;
  // A call may outlast a reload. Null unless `caller` is still known by the same token and user.
  [[nodiscard]] CallerPointer as_now(const Caller& caller) const;

  Reply list_policies(const Caller& caller);
  // Null unless the caller may use that policy, and it is on offer.
  [[nodiscard]] std::shared_ptr<const Bundle> bundle_for(const Caller& caller,
                                                         const std::string& policy) const;
  // It does not wait for the job.
  Reply propose(const Caller& caller, Json proposal, const Asking& asking);
  Reply list_jobs(const Caller& caller, const std::map<std::string, std::string>& query);
  // Waits, for `longest_wait` at most, until the job has ended.
  Reply get_job(const Caller& caller, std::string_view id, Duration wait);
  // Like `get_job`, but it waits in short steps, so that a call whose client has gone soon ends.
  Reply follow_job(const Caller& caller, std::string_view id, Instant deadline,
                   const std::function<bool()>& is_abandoned);
  // The same, for a `job` that the caller has just been given, with what it prints meanwhile.
  Reply follow_output(const Caller& caller, Reply job, Instant deadline,
                      const OutputListener& listener);
  // Returns once a running job has been stopped.
  Reply cancel(const Caller& caller, std::string_view id);
  // Waits until the session is open, but not while people must approve it, unless it
  // `outwaits_people`.
  Reply open_session(const Caller& caller, Json proposal, const Asking& asking, Duration wait,
                     bool outwaits_people);
  // Null on one machine.
  Cluster* cluster();
  FileCalls& files();
  ReviewCalls& reviews();
  SessionCalls& sessions();
  Reply health();
  // Whether a job could run and be recorded now. It may take seconds.
  Reply readiness();
  std::string metrics();  // Prometheus text
  // From the first call on, it takes no job and starts none. True once none is running.
  bool drain();
  // Stops and reconciles running jobs, and wakes every waiter.
  void shut_down();

 private:
  struct Parts;
  explicit Gateway(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

}  // namespace policyc::gateway
