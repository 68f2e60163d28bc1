// Tasks that take turns on one thread. Each has a stack of its own, so it reads as blocking code,
// and gives way only inside the waiting functions here. Deadlines are on `monotonic_time`.
#pragma once

#include <functional>
#include <memory>

#include "runtime/support/file.h"

namespace policyc {

inline constexpr Duration never{largest_quantity};
Duration from_now(Duration span);

Result<> start_task(std::function<void()> work);
// Returns when no task is left.
void run_tasks();

// These are called from a task.
void give_way();
void pause_for(Duration span);
// `work` blocks, and must touch nothing that another task uses.
void run_off_thread(const std::function<void()>& work);

enum class Readiness : std::uint8_t { readable, writable };

// A descriptor, made non-blocking, that one task at a time may wait for.
class Watched {
 public:
  explicit Watched(Fd descriptor);
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched();

  [[nodiscard]] int get() const;
  // False if the deadline came first.
  bool wait(Readiness readiness, Duration deadline = never);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace policyc
