// Tasks that take turns on one thread. Each has a stack of its own, so it reads as blocking code,
// and gives way only inside the waiting functions here:
//
//   TRY(start_task([&] {
//     while (socket.wait(Readiness::readable, from_now(seconds(5)))) read_from(socket);
//   }));
//   run_tasks();
//
// Nothing cancels a task. An exception that leaves one ends the process, and a process that exits
// runs no destructor on the stacks of the tasks that still wait.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "runtime/base/file.h"
#include "runtime/base/units.h"

namespace policyc::net {

// Far beyond any real wait, yet small enough that sums of them do not overflow.
inline constexpr Duration forever{largest_quantity};
inline constexpr Instant never{forever};
inline Instant from_now(Duration span) { return monotonic_time() + span; }

Result<> start_task(std::function<void()> work);
// Returns when no task is left.
void run_tasks();

// Does nothing outside a task.
void give_way();
// These are called from a task.
void pause_for(Duration span);
// `work` blocks, and must touch nothing that another task uses.
void run_off_thread(const std::function<void()>& work);

// A task that may use its starter's stack, since the starter joins it.
class SideTask {
 public:
  SideTask() = default;
  SideTask(const SideTask&) = delete;
  SideTask& operator=(const SideTask&) = delete;
  ~SideTask() { join(); }

  Result<> start(std::function<void()> work);
  [[nodiscard]] bool is_running() const { return is_running_; }
  void join();

 private:
  bool is_running_ = false;
  std::function<void()> wake_starter_;
};

enum class Readiness : std::uint8_t { readable, writable };

// A descriptor, made non-blocking, that one task at a time may wait for in each direction.
class Watched {
 public:
  explicit Watched(Fd descriptor);
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched();

  [[nodiscard]] int get() const;
  // False if the deadline came first.
  bool wait(Readiness readiness, Instant deadline = never);
  // From another task: ends the waits that are under way, as their deadlines would.
  void wake();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace policyc::net
