// The sessions whose runners this gateway has started. Any thread may use these.
#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <memory>

#include "runtime/client/session_client.h"
#include "runtime/gateway/core/reply.h"

namespace policyc::gateway {

class LiveSession {
 public:
  LiveSession(Fd socket, const PrivateKey& key) : client_(std::move(socket), key) {}

  client::SessionClient& client() { return client_; }
  std::uint64_t next_export() { return ++exports_; }
  // Calls `take_step` only for the first call with this id. A step that was refused frees its id.
  Reply once(const std::string& correlation_id, const Digest& content,
             const std::function<Reply()>& take_step);

 private:
  struct Remembered {
    Digest content;
    std::shared_future<Reply> reply;  // none once it is forgotten
  };

  void keep(const std::string& correlation_id, const Reply& reply);

  client::SessionClient client_;
  std::atomic<std::uint64_t> exports_ = 0;
  std::mutex mutex_;
  std::map<std::string, Remembered> steps_;
  std::deque<std::pair<std::string, std::size_t>>
      kept_;  // ids with their replies' sizes, oldest first
  std::size_t kept_size_ = 0;
};

class LiveSessions {
 public:
  void add(const std::string& id, std::shared_ptr<LiveSession> session);
  void remove(const std::string& id);
  // Null if it has not been added within `patience`.
  std::shared_ptr<LiveSession> find(const std::string& id, Duration patience);

 private:
  std::mutex mutex_;
  std::condition_variable added_;
  std::map<std::string, std::shared_ptr<LiveSession>> by_id_;
};

}  // namespace policyc::gateway
