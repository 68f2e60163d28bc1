// The holder's end of a session: it signs each step with one key, and keeps their chain.
//
// Any number of threads may call it. Whichever of them waits reads the socket for all.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/format/envelope.h"
#include "runtime/format/step.h"
#include "runtime/steps/link/session_link.h"

namespace policyc::client {

// The first is the holder's, and the second is for `RunCommand::steps`.
Result<std::pair<Fd, Fd>> make_session_sockets();

// Once the session has ended, each call fails with system_code EPIPE.
class SessionClient {
 public:
  SessionClient(Fd socket, const PrivateKey& key)
      : link_(std::move(socket), steps::call_size_limit), key_(key) {}

  // False if it has not opened by the deadline.
  Result<bool> await_open(Instant deadline);
  Result<steps::StepAnswer> step(StepAction action, steps::Patience patience);
  Result<steps::StepAnswer> wait(std::uint64_t number, steps::Patience patience);
  // Gives the signed record.
  Result<Envelope> export_to(const std::string& folder);
  // It does not wait. The runner then judges the session, and exits.
  // With a `status`, it is judged as a job that exited so.
  void close(int status = 0);

 private:
  Result<std::uint32_t> send(steps::CallKind kind, std::string_view bytes);
  // Waits until `has_come`, which is asked under the lock.
  Result<bool> await(std::unique_lock<std::mutex>& lock, Instant deadline,
                     const std::function<bool()>& has_come);
  Result<> read_frames(std::unique_lock<std::mutex>& lock, Instant deadline);
  Result<std::string> reply_to(std::uint32_t call);

  FrameLink link_;
  PrivateKey key_;

  std::mutex sending_;
  std::uint32_t last_call_ = 0;

  std::mutex signing_;  // held from a step's signature until it is admitted or refused
  std::uint64_t taken_ = 0;
  std::optional<Digest> last_step_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<std::uint32_t, Frame> replies_;
  std::string identity_;  // this and the next are set once
  Digest request_;
  bool is_being_read_ = false;
  bool has_ended_ = false;
};

}  // namespace policyc::client
