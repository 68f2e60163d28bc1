#include "runtime/gateway/core/live_sessions.h"

namespace policyc::gateway {
namespace {

constexpr std::size_t kept_replies_size = 1UL << 20;
constexpr std::size_t remembered_id_limit = 50'000;

}  // namespace

Reply LiveSession::once(const std::string& correlation_id, const Digest& content,
                        const std::function<Reply()>& take_step) {
  std::promise<Reply> promise;
  std::unique_lock lock(mutex_);
  if (const auto found = steps_.find(correlation_id); found != steps_.end()) {
    const Remembered earlier = found->second;
    lock.unlock();
    if (earlier.content != content)
      return refusal(Outcome::conflict,
                     "this correlation_id belongs to another step; give a changed step a new one");
    if (!earlier.reply.valid())
      return refusal(Outcome::conflict,
                     "a step with this correlation_id has run, and its answer is no longer kept");
    return earlier.reply.get();
  }
  if (steps_.size() == remembered_id_limit)
    return refusal(Outcome::too_large, fmt::format("a session remembers at most {} correlation ids",
                                                   remembered_id_limit));
  steps_[correlation_id] = {content, promise.get_future().share()};
  lock.unlock();
  Reply reply = take_step();
  promise.set_value(reply);
  keep(correlation_id, reply);
  return reply;
}

// The latest reply is kept whatever its size.
void LiveSession::keep(const std::string& correlation_id, const Reply& reply) {
  const std::size_t size = canonical_json(reply.body).size();
  const std::scoped_lock lock(mutex_);
  if (reply.outcome != Outcome::ok) {
    steps_.erase(correlation_id);
    return;
  }
  for (; !kept_.empty() && kept_size_ + size > kept_replies_size; kept_.pop_front()) {
    steps_.at(kept_.front().first).reply = {};
    kept_size_ -= kept_.front().second;
  }
  kept_.emplace_back(correlation_id, size);
  kept_size_ += size;
}

void LiveSessions::add(const std::string& id, std::shared_ptr<LiveSession> session) {
  const std::scoped_lock lock(mutex_);
  by_id_[id] = std::move(session);
  added_.notify_all();
}

void LiveSessions::remove(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  by_id_.erase(id);
}

std::shared_ptr<LiveSession> LiveSessions::find(const std::string& id, Duration patience) {
  std::unique_lock lock(mutex_);
  return added_.wait_for(lock, patience, [&] { return by_id_.contains(id); }) ? by_id_.at(id)
                                                                              : nullptr;
}

}  // namespace policyc::gateway
