// What callers can do, whichever transport they came by. Any thread may call any method.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/gateway/core/config.h"
#include "runtime/gateway/core/live_output.h"
#include "runtime/gateway/core/reply.h"

namespace policyc::gateway {

// How often `follow_job` asks whether its client is still there.
inline constexpr Duration follow_step{250};

class SessionCalls;

class Gateway {
 public:
  // Recovers after a crash. It starts threads, which block every signal.
  static Result<std::unique_ptr<Gateway>> open(const std::string& config_path);
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  ~Gateway();  // shuts down

  [[nodiscard]] const GatewayConfig& config() const;
  // Each gives null for a stranger. An empty name stands for the only caller, if there is just one.
  [[nodiscard]] const Caller* caller_named(std::string_view name) const;
  [[nodiscard]] const Caller* caller_with_token(std::string_view token) const;
  [[nodiscard]] const Caller* caller_with_user(uid_t user) const;

  Reply list_policies(const Caller& caller);
  // These two wait, for `longest_wait` at most, while the job is queued or running.
  Reply propose(const Caller& caller, const Json& proposal, Duration wait);
  Reply get_job(const Caller& caller, std::string_view id, Duration wait);
  // Like `get_job`, but it waits in short steps, so that a call whose client has gone soon ends.
  Reply follow_job(const Caller& caller, std::string_view id, Instant deadline,
                   const std::function<bool()>& is_abandoned);
  // The same, for a `job` that the caller has just been given, with what it prints meanwhile.
  Reply follow_output(const Caller& caller, Reply job, Instant deadline,
                      const OutputListener& listener);
  // Returns once a running job has been stopped.
  Reply cancel(const Caller& caller, std::string_view id);
  // Like `propose`, but it waits only until the session is open.
  Reply open_session(const Caller& caller, const Json& proposal, Duration wait);
  SessionCalls& sessions();
  Reply health();
  std::string metrics();  // Prometheus text
  // Stops and reconciles running jobs, and wakes every waiter.
  void shut_down();

 private:
  struct Parts;
  explicit Gateway(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

}  // namespace policyc::gateway
