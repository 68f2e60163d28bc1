#include "compiler/repository/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

namespace policyc::compiler {

void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  // A container may show a whole machine's processors, and each thread takes memory.
  constexpr std::size_t thread_limit = 16;
  const std::size_t threads =
      std::min<std::size_t>({count, std::thread::hardware_concurrency(), thread_limit});
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> others;
  // With both policies, a thread that cannot be started leaves its share to this one.
  for (std::size_t started = 1; started < threads; ++started)
    others.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace policyc::compiler
