// Asio waits for descriptors and timers, and each task is a Boost.Context fibre.
//
// A task that must wait gives Asio a handler that calls `resume`, and then calls `suspend`, which
// switches back to the loop. So every switch is between the loop and one task:
//
//   loop: io.run() → handler → resume(task) ┐                            ┌ io.run() goes on
//   task:                                   └ … → async_wait → suspend() ┘
//
// Handlers refer to a task but do not own it, and only `resume` deletes one that has returned. That
// matters because Boost would unwind an unfinished fibre, whose destructors may themselves wait.
#include "runtime/net/event_loop.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/context/fiber.hpp>
#include <exception>
#include <utility>

// Sanitized builds use clang.
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>
#define POLICYC_ASAN
#elif __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define POLICYC_TSAN
#endif
#endif

namespace policyc::net {
namespace {

namespace asio = boost::asio;
using boost::context::fiber;
using boost::context::stack_context;
using boost::system::error_code;

// As deep as a main thread's, which the limits of the JSON parser and the schemas assume. Only the
// pages that are touched take memory.
constexpr std::size_t stack_size = 8UL << 20;
constexpr std::size_t guard_size = 64UL << 10;
constexpr std::size_t blocking_threads = 4;
// Asio counts nanoseconds, which a Duration can overflow.
constexpr Duration longest_wait = std::chrono::days(366);

// A stack allocator for Boost. Its own `protected_fixedsize_stack` guards only one page, aborts if
// that fails, and allows huge pages, each of which would cost a task 2 MiB.
struct GuardedStack {
  char* bottom = nullptr;

  static Result<GuardedStack> create() {
    void* memory = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return fail_errno("cannot make a stack");
    madvise(memory, stack_size, MADV_NOHUGEPAGE);
    if (mprotect(memory, guard_size, PROT_NONE) != 0) {
      munmap(memory, stack_size);
      return fail_errno("cannot guard a stack");
    }
    return GuardedStack{static_cast<char*>(memory)};
  }

  [[nodiscard]] stack_context allocate() const {
    return {.size = stack_size, .sp = bottom + stack_size};
  }
  void deallocate(stack_context& /*stack*/) const { munmap(bottom, stack_size); }
};

struct Task {
  std::function<void()> work;
  GuardedStack stack;
  fiber suspended{};  // empty before its first turn, during a turn, and once it has returned
  fiber caller{};     // the loop, during a turn
  void* sanitizer_state = nullptr;
};

struct Loop {
  asio::io_context io{1};
  Task* running = nullptr;
};

Loop& loop() {
  static Loop instance;
  return instance;
}

// Runs the task until it waits or returns.
void take_turn(Task& task) {
  if (!task.suspended) {
    task.suspended = fiber(std::allocator_arg, task.stack, [&task](fiber&& caller) {
      task.caller = std::move(caller);
      std::exchange(task.work, nullptr)();
      return std::move(task.caller);
    });
  }
  task.suspended = std::move(task.suspended).resume();
}

// A sanitizer must be told which stack is in use. Boost does that only in its ucontext variant,
// which distributions do not build. Telling it here, around the whole turn, also covers Boost's own
// frames at a fibre's start and end.
void take_turn_under_sanitizer(Task& task) {
#if defined(POLICYC_ASAN)
  void* loop_state = nullptr;
  const void* loop_bottom = nullptr;
  std::size_t loop_size = 0;
  __sanitizer_start_switch_fiber(&loop_state, task.stack.bottom, stack_size);
  __sanitizer_finish_switch_fiber(task.sanitizer_state, &loop_bottom, &loop_size);
  take_turn(task);
  void** kept = task.suspended ? &task.sanitizer_state : nullptr;
  __sanitizer_start_switch_fiber(kept, loop_bottom, loop_size);
  __sanitizer_finish_switch_fiber(loop_state, nullptr, nullptr);
#elif defined(POLICYC_TSAN)
  void* loop_state = __tsan_get_current_fiber();
  if (task.sanitizer_state == nullptr) task.sanitizer_state = __tsan_create_fiber(0);
  __tsan_switch_to_fiber(task.sanitizer_state, 0);
  take_turn(task);
  __tsan_switch_to_fiber(loop_state, 0);
  if (!task.suspended) __tsan_destroy_fiber(task.sanitizer_state);
#else
  take_turn(task);
#endif
}

void resume(Task* task) {
  loop().running = task;
  take_turn_under_sanitizer(*task);
  loop().running = nullptr;
  if (!task->suspended) delete task;
}

void resume_soon(Task* task) {
  asio::post(loop().io, [task] { resume(task); });
}

void suspend() {
  // An exception that leaves a task ends the process, but some compilers run its destructors first.
  // No other task may have a turn meanwhile, since it could see what is half destroyed.
  if (std::uncaught_exceptions() > 0) std::terminate();
  fiber& caller = loop().running->caller;
  caller = std::move(caller).resume();
}

void set_timer(asio::steady_timer& timer, Duration span) {
  timer.expires_after(std::clamp(span, Duration{}, longest_wait));
}

}  // namespace

Result<> start_task(std::function<void()> work) {
  const GuardedStack stack = TRY(GuardedStack::create());
  resume_soon(new Task{std::move(work), stack});
  return {};
}

void run_tasks() {
  loop().io.restart();
  loop().io.run();
}

void give_way() {
  if (loop().running == nullptr) return;
  resume_soon(loop().running);
  suspend();
}

void pause_for(Duration span) {
  asio::steady_timer timer(loop().io);
  set_timer(timer, span);
  timer.async_wait([task = loop().running](error_code) { resume(task); });
  suspend();
}

void run_off_thread(const std::function<void()>& work) {
  static asio::thread_pool threads(blocking_threads);
  const auto keep_running = asio::make_work_guard(loop().io);
  asio::post(threads, [&work, task = loop().running] {
    work();
    resume_soon(task);
  });
  suspend();
}

Result<> SideTask::start(std::function<void()> work) {
  TRY(start_task([this, work = std::move(work)] {
    work();
    is_running_ = false;
    if (wake_starter_) std::exchange(wake_starter_, {})();
  }));
  is_running_ = true;
  return {};
}

void SideTask::join() {
  if (!is_running_) return;
  wake_starter_ = [task = loop().running] { resume_soon(task); };
  suspend();
}

struct Watched::State {
  asio::posix::stream_descriptor descriptor;
  // For each Readiness.
  std::array<asio::steady_timer, 2> timers{asio::steady_timer(loop().io),
                                           asio::steady_timer(loop().io)};
  std::uint64_t wakings = 0;
};

Watched::Watched(Fd descriptor) : state_(new State{{loop().io, descriptor.release()}}) {
  state_->descriptor.non_blocking(true);
}

Watched::~Watched() = default;

int Watched::get() const { return state_->descriptor.native_handle(); }

bool Watched::wait(Readiness readiness, Instant deadline) {
  using Descriptor = asio::posix::stream_descriptor;
  const auto kind =
      readiness == Readiness::readable ? Descriptor::wait_read : Descriptor::wait_write;
  asio::steady_timer& timer = state_->timers.at(static_cast<std::size_t>(readiness));
  bool is_ready = false;
  bool is_late = false;
  // The deadline of a wait in the other direction cancels this one too, which then starts again.
  for (const std::uint64_t wakings = state_->wakings;
       !is_ready && !is_late && wakings == state_->wakings;) {
    // Whichever ends first cancels the other. The task goes on once both handlers have run, since
    // they refer to its stack.
    int pending = 2;
    const auto arrive = [&pending, task = loop().running] {
      if (--pending == 0) resume(task);
    };
    state_->descriptor.async_wait(kind, [&](error_code error) {
      is_ready = error != asio::error::operation_aborted;
      timer.cancel();
      arrive();
    });
    set_timer(timer, time_until(deadline));
    timer.async_wait([&](error_code error) {
      is_late = !error;
      if (is_late) state_->descriptor.cancel();
      arrive();
    });
    suspend();
  }
  return is_ready;
}

void Watched::wake() {
  ++state_->wakings;
  state_->descriptor.cancel();
}

}  // namespace policyc::net
