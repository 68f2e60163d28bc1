#include "runtime/net/event_loop.h"

#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <exception>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/unit/support.h"

namespace policyc::net {
namespace {

int exit_status_of(const std::function<void()>& work) {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    work();
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_CASE("tasks take turns, and a side task is joined before its starter ends") {
  std::string order;
  const auto twice = [&](char letter) {
    order += letter;
    give_way();
    order += letter;
  };
  must(start_task([&] { twice('a'); }));
  must(start_task([&] {
    twice('b');
    {
      SideTask side;
      must(side.start([&] { twice('c'); }));
    }
    order += '.';
  }));
  run_tasks();
  CHECK(order == "ababcc.");
}

TEST_CASE("a wait ends at its deadline, when it is woken, or when the descriptor is ready") {
  Watched event{Fd(eventfd(0, EFD_CLOEXEC))};
  must(start_task([&] {
    const Instant deadline = from_now(Duration{5});
    CHECK(!event.wait(Readiness::readable, deadline));
    CHECK(monotonic_time() >= deadline);

    SideTask side;
    must(side.start([&] { event.wake(); }));
    CHECK(!event.wait(Readiness::readable));
    side.join();

    // In nanoseconds this would overflow to a time in the past.
    must(side.start([&] {
      pause_for(Duration{5});
      eventfd_write(event.get(), 1);
    }));
    CHECK(event.wait(Readiness::readable, from_now(std::chrono::years(300))));
  }));
  run_tasks();
}

TEST_CASE("a task keeps a deep stack through its waits, and may throw and catch on it") {
  int intact = 0;
  for (char mark = 0; mark < 3; ++mark) {
    must(start_task([&intact, mark] {
      std::array<volatile char, 4 << 20> deep;
      deep.front() = mark;
      give_way();
      CHECK_THROWS_AS(throw std::runtime_error("caught"), std::runtime_error);
      give_way();
      if (deep.front() == mark) ++intact;
    }));
  }
  run_tasks();
  CHECK(intact == 3);
}

TEST_CASE("an exception that leaves a task ends the process before another task has a turn") {
  constexpr int terminated = 7;
  CHECK(exit_status_of([] {
          std::set_terminate([] { _exit(terminated); });
          must(start_task([] {
            SideTask side;
            must(side.start([] { _exit(1); }));
            throw std::runtime_error("not caught");
          }));
          run_tasks();
        }) == terminated);
}

TEST_CASE("blocking work runs on another thread, and its task goes on afterwards") {
  std::thread::id worker = std::this_thread::get_id();
  bool has_gone_on = false;
  must(start_task([&] {
    run_off_thread([&] { worker = std::this_thread::get_id(); });
    has_gone_on = true;
  }));
  run_tasks();
  CHECK(has_gone_on);
  CHECK((worker != std::this_thread::get_id()));
}

}  // namespace
}  // namespace policyc::net
