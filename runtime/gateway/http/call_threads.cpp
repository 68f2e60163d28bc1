#include "runtime/gateway/http/call_threads.h"

#include <sys/eventfd.h>

#include <system_error>

namespace policyc::gateway {
namespace {

constexpr std::size_t idle_thread_limit = 8;

}  // namespace

CallThread::~CallThread() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_one();
}

void CallThread::serve() {
  const int event = event_.get();
  const RunOnTask on_task = [&](const std::function<void()>& errand) {
    std::unique_lock lock(mutex_);
    errand_ = &errand;
    eventfd_write(event, 1);
    changed_.wait(lock, [&] { return errand_ == nullptr; });
  };
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return work_ != nullptr || is_closed_; });
    if (is_closed_) return;
    const CallWork& work = *work_;
    lock.unlock();
    work(on_task);
    lock.lock();
    work_ = nullptr;
    lock.unlock();
    eventfd_write(event, 1);
  }
}

void CallThread::run(const CallWork& work) {
  std::unique_lock lock(mutex_);
  for (work_ = &work; work_ != nullptr;) {
    lock.unlock();
    changed_.notify_one();
    for (eventfd_t count = 0; eventfd_read(event_.get(), &count) != 0;)
      event_.wait(net::Readiness::readable);
    lock.lock();
    const std::function<void()>* errand = errand_;
    if (errand == nullptr) continue;
    lock.unlock();
    (*errand)();
    lock.lock();
    errand_ = nullptr;
  }
}

Result<> CallThreads::run(const CallWork& work) {
  if (idle_.empty()) {
    Fd event(eventfd(0, EFD_CLOEXEC));
    if (!event) return fail_errno("cannot make an event");
    try {
      idle_.push_back(std::make_unique<CallThread>(std::move(event)));
    } catch (const std::system_error& error) {
      return fail("cannot start a thread: {}", error.what());
    }
  }
  std::unique_ptr<CallThread> thread = std::move(idle_.back());
  idle_.pop_back();
  thread->run(work);
  if (idle_.size() < idle_thread_limit) idle_.push_back(std::move(thread));
  return {};
}

}  // namespace policyc::gateway
