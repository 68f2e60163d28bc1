#include "runtime/gateway/core/unsettled_jobs.h"

namespace policyc::gateway {

void UnsettledJobs::add(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  ids_.insert(id);
}

void UnsettledJobs::remove(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  ids_.erase(id);
  changed_.notify_all();
}

void UnsettledJobs::note_all_added() {
  const std::scoped_lock lock(mutex_);
  has_all_ = true;
  changed_.notify_all();
}

bool UnsettledJobs::may_contain(const std::string& id) { return !await_removal(id, {}); }

bool UnsettledJobs::await_removal(const std::string& id, Duration patience) {
  const auto is_settled = [&] { return has_all_ && !ids_.contains(id); };
  std::unique_lock lock(mutex_);
  if (patience > Duration{})
    changed_.wait_for(lock, patience, [&] { return is_closed_ || is_settled(); });
  return is_settled();
}

std::vector<std::string> UnsettledJobs::ids() {
  const std::scoped_lock lock(mutex_);
  return {ids_.begin(), ids_.end()};
}

bool UnsettledJobs::begin_settling(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  return settling_.insert(id).second;
}

void UnsettledJobs::end_settling(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  settling_.erase(id);
}

void UnsettledJobs::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

}  // namespace policyc::gateway
