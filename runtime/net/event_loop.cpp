// The only file that sees Asio.
#include "runtime/net/event_loop.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <array>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

namespace policyc::net {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// As deep as a main thread's, which the limits of the JSON parser and the schemas assume. Only the
// pages that are touched take memory.
constexpr std::size_t stack_size = 8UL << 20;
constexpr std::size_t guard_size = 64UL << 10;
constexpr std::size_t blocking_threads = 4;
constexpr Duration longest_wait = seconds(366L * 24 * 3600);

struct Task {
  std::function<void()> work;
  void* stack = nullptr;
  ucontext_t context{};
  bool is_over = false;
};

struct Loop {
  asio::io_context io{1};
  ucontext_t context{};
  Task* running = nullptr;
};

Loop& loop() {
  static Loop instance;
  return instance;
}

void resume(Task* task) {
  loop().running = task;
  swapcontext(&loop().context, &task->context);
  loop().running = nullptr;
  if (!task->is_over) return;
  munmap(task->stack, stack_size);
  delete task;
}

void resume_soon(Task* task) {
  asio::post(loop().io, [task] { resume(task); });
}

void suspend() { swapcontext(&loop().running->context, &loop().context); }

void enter_task() {
  Task* task = loop().running;
  task->work();
  task->work = nullptr;
  task->is_over = true;
}

void set_timer(asio::steady_timer& timer, Duration span) {
  timer.expires_after(std::chrono::milliseconds(std::min(span, longest_wait).milliseconds));
}

}  // namespace

Duration from_now(Duration span) { return {monotonic_time().milliseconds + span.milliseconds}; }

Result<> start_task(std::function<void()> work) {
  void* stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return fail_errno("cannot make a stack");
  madvise(stack, stack_size, MADV_NOHUGEPAGE);
  if (mprotect(stack, guard_size, PROT_NONE) != 0) {
    munmap(stack, stack_size);
    return fail_errno("cannot guard a stack");
  }
  auto* task = new Task{std::move(work), stack};
  getcontext(&task->context);
  task->context.uc_stack = {.ss_sp = stack, .ss_size = stack_size};
  task->context.uc_link = &loop().context;
  makecontext(&task->context, enter_task, 0);
  resume_soon(task);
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

bool Watched::wait(Readiness readiness, Duration deadline) {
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
    set_timer(timer, {deadline.milliseconds - monotonic_time().milliseconds});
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
