#include "runtime/gateway/store/event_log.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/base/units.h"

namespace policyc::gateway {
namespace {

constexpr Size most_unwritten_events = mebibytes(4);
constexpr int log_reader_patience_ms = 500;

struct EventQueue {
  std::atomic<bool> is_open = false;
  std::mutex mutex;
  std::condition_variable changed;
  std::string unwritten;
  std::uint64_t dropped = 0;
  std::thread writer;
};

EventQueue& event_queue() {
  static EventQueue only;
  return only;
}

// A pipe that is ready takes PIPE_BUF bytes without blocking.
void write_events(std::string_view text) {
  while (!text.empty()) {
    pollfd output{STDOUT_FILENO, POLLOUT, 0};
    if (poll(&output, 1, log_reader_patience_ms) <= 0) {
      if (event_queue().is_open) continue;
      return;
    }
    const ssize_t written =
        write(STDOUT_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (written < 0 && errno != EAGAIN) return;
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
}

void keep_writing_events() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  EventQueue& queue = event_queue();
  while (true) {
    std::unique_lock lock(queue.mutex);
    queue.changed.wait(lock, [&] { return !queue.unwritten.empty() || !queue.is_open; });
    if (queue.unwritten.empty()) return;
    // Lines are gathered for a moment, so that this thread does not wake while a call is answered.
    queue.changed.wait_for(lock, Duration{20}, [&] { return !queue.is_open; });
    const std::string text = std::exchange(queue.unwritten, "");
    lock.unlock();
    write_events(text);
  }
}

}  // namespace

void log_event(std::string_view event, Json::Object fields) {
  EventQueue& queue = event_queue();
  if (!queue.is_open) return;
  fields["event"] = event;
  fields["time"] = to_string(current_time());
  const std::scoped_lock lock(queue.mutex);
  if (queue.unwritten.size() > most_unwritten_events.bytes) {
    ++queue.dropped;
    return;
  }
  if (queue.dropped > 0) fields["lines_dropped_before"] = std::exchange(queue.dropped, 0);
  if (queue.unwritten.empty()) queue.changed.notify_one();
  queue.unwritten += canonical_json(Json(std::move(fields))) + "\n";
}

EventLog::EventLog() {
  event_queue().is_open = true;
  event_queue().writer = std::thread(keep_writing_events);
}

EventLog::~EventLog() {
  EventQueue& queue = event_queue();
  {
    const std::scoped_lock lock(queue.mutex);
    queue.is_open = false;
  }
  queue.changed.notify_one();
  queue.writer.join();
}

}  // namespace policyc::gateway
