#include "runtime/gateway/pool/pool.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "runtime/runner/link/runner_link.h"

namespace policyc::gateway {
namespace {

// Making a sandbox would slow down the job that has just taken one, and most jobs are short.
constexpr Duration pause_after_taking{50};
constexpr Duration pause_after_end{1};
constexpr Duration pause_after_failure = seconds(1);
constexpr Duration longest_rest = seconds(60);
constexpr Duration leaving_patience = seconds(10);

void move_up(std::optional<Instant>& due, Duration pause) {
  due = std::min(due.value_or(Instant::max()), monotonic_time() + pause);
}

}  // namespace

std::optional<Instant> Pool::Shelf::due() const {
  return restock_at ? std::optional(std::max(*restock_at, last_start + rest)) : std::nullopt;
}

Pool::Pool(client::Policyrun policyrun, const std::vector<Stock>& wanted, Fd wakeup)
    : policyrun_(std::move(policyrun)), wakeup_(std::move(wakeup)) {
  rearrange(wanted);
}

void Pool::want(std::vector<Stock> wanted) {
  const std::scoped_lock lock(mutex_);
  newly_wanted_ = std::move(wanted);
  wake();
}

// Only the pool's own thread removes a shelf, since `restock` holds one without the lock.
void Pool::rearrange(const std::vector<Stock>& wanted) {
  for (Shelf& shelf : shelves_) shelf.stock.count = 0;
  for (const Stock& stock : wanted) {
    auto shelf = find_shelf(stock.command.bundle, stock.command.is_session);
    if (shelf == shelves_.end()) shelf = shelves_.insert(shelf, {stock});
    shelf->stock.count = stock.count;
    move_up(shelf->restock_at, {});
  }
  for (Shelf& shelf : shelves_) {
    for (; shelf.waiting.size() > shelf.stock.count; shelf.waiting.pop_back())
      dismiss(std::move(shelf.waiting.back().runner));
  }
  std::erase_if(shelves_, [](const Shelf& shelf) { return shelf.stock.count == 0; });
}

std::list<Pool::Shelf>::iterator Pool::find_shelf(const std::string& bundle, bool is_session) {
  return std::ranges::find_if(shelves_, [&](const Shelf& it) {
    return it.stock.command.bundle == bundle && it.stock.command.is_session == is_session;
  });
}

void Pool::start() {
  thread_ = std::thread([this] { work(); });
}

void Pool::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  wake();
  if (thread_.joinable()) thread_.join();
}

void Pool::wake() const { eventfd_write(wakeup_.get(), 1); }

std::optional<client::WaitingRunner> Pool::take(const client::RunCommand& command,
                                                const std::string& program) {
  const std::string version = policyrun_.version();
  const std::scoped_lock lock(mutex_);
  const auto shelf = find_shelf(command.job.bundle, command.steps.has_value());
  if (shelf == shelves_.end()) return std::nullopt;
  shelves_.splice(shelves_.begin(), shelves_, shelf);
  shelf->stock.command.likely_program = program;
  move_up(shelf->restock_at, pause_after_taking);
  std::optional<client::WaitingRunner> taken;
  for (; !taken && !shelf->waiting.empty(); shelf->waiting.pop_front()) {
    Waiting& next = shelf->waiting.front();
    if (next.policyrun_version == version && !wait_readable(next.runner.runner.pidfd(), {}) &&
        next.runner.order(command)) {
      taken = std::move(next.runner);
      if (next.is_ready) shelf->rest = {};
    } else {
      dismiss(std::move(next.runner));
    }
  }
  wake();
  return taken;
}

void Pool::restock_soon() {
  const std::scoped_lock lock(mutex_);
  for (Shelf& shelf : shelves_ | std::views::take(stocked_shelf_limit)) {
    if (shelf.restock_at) move_up(shelf.restock_at, pause_after_end);
  }
  wake();
}

std::size_t Pool::ready_count() {
  const std::scoped_lock lock(mutex_);
  std::ptrdiff_t count = 0;
  for (const Shelf& shelf : shelves_)
    count += std::ranges::count(shelf.waiting, true, &Waiting::is_ready);
  return static_cast<std::size_t>(count);
}

void Pool::dismiss(client::WaitingRunner runner) {
  runner.runner.ask_to_stop();
  leaving_.push_back(std::move(runner.runner));
}

void Pool::hear(Shelf& shelf) {
  std::erase_if(shelf.waiting, [&](Waiting& it) {
    std::optional<runner::News> latest;
    while (const auto news = runner::receive_news(it.runner.link.get())) latest = news;
    if (latest == runner::News::ready) it.is_ready = true;
    if (latest == runner::News::stale) {
      shelf.rest = {};
    } else if (latest == runner::News::failed || wait_readable(it.runner.runner.pidfd(), {})) {
      shelf.rest = std::clamp(2 * shelf.rest, pause_after_failure, longest_rest);
    } else {
      return false;
    }
    move_up(shelf.restock_at, {});
    dismiss(std::move(it.runner));
    return true;
  });
}

// Starts at most one runner, without the lock. Gives the time at which the next is due.
std::optional<Instant> Pool::restock(std::unique_lock<std::mutex>& lock) {
  for (Shelf& shelf : shelves_ | std::views::drop(stocked_shelf_limit)) {
    for (Waiting& it : std::exchange(shelf.waiting, {})) dismiss(std::move(it.runner));
  }
  Shelf* next = nullptr;
  for (Shelf& shelf : shelves_ | std::views::take(stocked_shelf_limit)) {
    if (shelf.waiting.size() >= shelf.stock.count) shelf.restock_at.reset();
    if (shelf.restock_at && (next == nullptr || shelf.due() < next->due())) next = &shelf;
  }
  if (next == nullptr) return std::nullopt;
  if (next->due() > monotonic_time()) return next->due();
  next->last_start = monotonic_time();
  const client::PrepareCommand command = next->stock.command;
  lock.unlock();
  std::string version = policyrun_.version();
  auto started = policyrun_.start_waiting(command);
  lock.lock();
  if (started) next->waiting.push_back({std::move(*started), std::move(version)});
  if (!started) next->restock_at = monotonic_time() + pause_after_failure;
  return monotonic_time();
}

void Pool::work() {
  std::unique_lock lock(mutex_);
  while (!is_closed_) {
    if (const auto wanted = std::exchange(newly_wanted_, {})) rearrange(*wanted);
    for (Shelf& shelf : shelves_) hear(shelf);
    std::erase_if(leaving_, [](client::Runner& runner) {
      return wait_readable(runner.pidfd(), {}) && runner.reap();
    });
    const std::optional<Instant> due = restock(lock);
    // A descriptor that is taken meanwhile can cause only a needless turn, since `take` wakes us.
    std::vector<pollfd> watched{{wakeup_.get(), POLLIN, 0}};
    for (const Shelf& shelf : shelves_) {
      for (const Waiting& it : shelf.waiting) watched.push_back({it.runner.link.get(), POLLIN, 0});
    }
    for (const client::Runner& runner : leaving_) watched.push_back({runner.pidfd(), POLLIN, 0});
    lock.unlock();
    poll(watched.data(), watched.size(), due ? static_cast<int>(time_until(*due).count()) : -1);
    eventfd_t ignored = 0;
    eventfd_read(wakeup_.get(), &ignored);
    lock.lock();
  }
  for (Shelf& shelf : shelves_) {
    for (Waiting& it : std::exchange(shelf.waiting, {})) dismiss(std::move(it.runner));
  }
  const Instant deadline = monotonic_time() + leaving_patience;
  for (client::Runner& runner : leaving_) {
    if (!wait_readable(runner.pidfd(), time_until(deadline))) runner.kill();
    std::ignore = runner.reap();
  }
}

}  // namespace policyc::gateway
