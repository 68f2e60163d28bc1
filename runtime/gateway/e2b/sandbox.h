// What E2B calls a sandbox is a session. Here is the little that its protocol has and a session
// lacks, such as metadata and a time-out. It is only in memory, since a session ends with its
// gateway.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/gateway/core/session_calls.h"
#include "runtime/gateway/e2b/wire.h"

namespace policyc::gateway::e2b {

using Variables = std::map<std::string, std::string>;

// A command, which has its step's number as its pid. The session gives each piece of its output
// once, so whichever listener holds `reading` asks for all of them.
struct Process {
  Json config;
  std::optional<std::string> tag{};
  bool has_terminal = false;
  bool takes_input = false;
  std::timed_mutex reading{};
  std::mutex mutex{};                // guards the rest
  std::list<std::string> unheard{};  // frames, for each listener
  std::string backlog{};             // frames that came while nobody listened
  std::optional<Answer> end{};
};

struct CodeContext {
  std::string workdir{};
  std::timed_mutex running{};
  std::atomic<std::uint64_t> executions = 0;
};

struct Sandbox {
  std::string id;
  std::string policy;
  std::string template_name;
  std::shared_ptr<const Bundle> bundle;
  CallerPointer creator;
  Variables metadata{};
  Variables variables{};
  Timestamp started = current_time();

  std::mutex mutex{};  // guards the rest
  Timestamp ends{};
  struct Tokens {
    CallerPointer holder;
    std::string access;
    std::string traffic;  // opens only the code contexts
  };
  std::vector<Tokens> tokens{};
  std::map<std::uint64_t, std::shared_ptr<Process>> processes{};
  std::map<std::string, std::shared_ptr<CodeContext>> contexts{};
};

using SandboxPointer = std::shared_ptr<Sandbox>;

// Only a sandbox's owner knows whether a token opens it. So that the other members of a cluster
// pass on no stranger's call, a token there also names its holder, under a tag that any of them can
// check.
std::string make_token(Gateway& gateway, const std::string& sandbox_id, const Caller& holder);
// Only in a cluster.
CallerPointer holder_of_token(Gateway& gateway, const std::string& sandbox_id,
                              std::string_view token);

// Closes each sandbox at its time-out. Any thread may use it.
class Sandboxes {
 public:
  explicit Sandboxes(Gateway& gateway) : gateway_(gateway) {}
  Sandboxes(const Sandboxes&) = delete;
  Sandboxes& operator=(const Sandboxes&) = delete;
  ~Sandboxes();

  void add(const SandboxPointer& sandbox);
  void set_end(Sandbox& sandbox, Timestamp ends);
  // Null once it has ended, or is being closed.
  SandboxPointer find(const std::string& id);
  std::vector<SandboxPointer> all();
  // False if another thread has.
  bool close(const SandboxPointer& sandbox, Duration wait);

 private:
  void close_late_ones();

  Gateway& gateway_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, SandboxPointer> by_id_;
  bool has_changed_ = false;
  bool is_closed_ = false;
  std::thread thread_;
};

// One call, by a caller whose token has been checked.
struct Call {
  Gateway& gateway;
  Sandboxes& sandboxes;
  const net::Head& head;
  const Channel& channel;
  CallerPointer caller;
  SandboxPointer sandbox;  // null until a REST route has found one
  std::string id;          // from the path
  Variables query;
  Json body;

  // Both refuse a caller whom a reload has removed meanwhile.
  [[nodiscard]] OrRefusal<steps::StepAnswer> act(StepAction action,
                                                 steps::Patience patience = {}) const;
  [[nodiscard]] OrRefusal<steps::StepAnswer> await(std::uint64_t step, Duration patience) const;
  // For a step that must be done whole. The cause of a failure is its errno's.
  [[nodiscard]] OrRefusal<steps::StepAnswer> carry_out(StepAction action) const;

  // Its refusal has a detour if another member of the cluster has the sandbox.
  [[nodiscard]] OrRefusal<> check_not_elsewhere(const std::string& sandbox_id) const;
  // Absolute, with "~" as the job's HOME.
  [[nodiscard]] OrRefusal<std::string> path_of(const std::string& given) const;
  // The RPC's time-out, in whole seconds.
  [[nodiscard]] std::optional<std::uint64_t> time_allowed() const;
};

// How long a stream waits for its step before it looks whether its client is still there.
inline constexpr Duration stream_interval{250};

// Proxies close a connection that is silent for long.
class KeepAlive {
 public:
  bool is_due() {
    if (monotonic_time() < due_) return false;
    due_ = monotonic_time() + interval;
    return true;
  }

 private:
  static constexpr Duration interval = seconds(30);
  Instant due_ = monotonic_time() + interval;
};

// Why a step has failed, passed its time or lost output. Nothing if it has not.
std::optional<Refusal> failure_in(const steps::StepAnswer& answer);

}  // namespace policyc::gateway::e2b
