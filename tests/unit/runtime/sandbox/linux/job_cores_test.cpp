#include "runtime/sandbox/linux/job_cores.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "runtime/base/random.h"
#include "tests/unit/support.h"

namespace policyc::sandbox {
namespace {

TEST_CASE("jobs spread evenly over a large host's cores, and an ended job's are taken first") {
  const std::string prefix = fmt::format("policyc-test-{}", getpid());
  Cores host(48);
  std::iota(host.begin(), host.end(), 16U);
  std::deque<CoreClaim> jobs;
  std::map<unsigned, int> load;
  for (std::size_t job = 0; job < 60; ++job) {
    const std::size_t count = 1 + (job % 5);
    const Cores& cores = jobs.emplace_back(host, count, prefix).cores();
    CHECK(cores.size() == count);
    CHECK(std::ranges::includes(host, cores));
    for (const unsigned core : cores) ++load[core];
    const auto [least, most] = std::ranges::minmax(host, {}, [&](unsigned it) { return load[it]; });
    CHECK(load[most] - load[least] <= 1);
  }
  const Cores freed = jobs.front().cores();
  jobs.pop_front();
  CHECK(CoreClaim(host, 1, prefix).cores() == freed);
}

TEST_CASE("a job gets its cores even on a crowded host, and no more than there are") {
  const std::string prefix = fmt::format("policyc-crowd-{}", getpid());
  std::deque<CoreClaim> jobs;
  for (int job = 0; job < 140; ++job)
    CHECK(jobs.emplace_back(Cores{3, 7}, 1, prefix).cores().size() == 1);
  CHECK(CoreClaim({3, 7}, 4096, prefix).cores() == Cores{3, 7});
}

TEST_CASE("a limit is rounded up to whole cores") {
  CHECK(whole_cores({.cpu_millicores = 10}) == 1);
  CHECK(whole_cores({.cpu_millicores = 2000}) == 2);
  CHECK(whole_cores({.cpu_millicores = 2001}) == 3);
}

TEST_CASE("cores are listed and described as the kernel does it") {
  CHECK(core_list({5}) == "5");
  CHECK(core_list({0, 1, 2, 5, 7, 8}) == "0-2,5,7-8");
  CHECK(describe_cores(
            "processor\t: 0\nflags\t: a b\ncore id\t: 0\ncpu cores\t: 64\n\nprocessor\t: 1",
            {4, 9}) ==
        "processor\t: 4\nflags\t: a b\ncore id\t: 4\ncpu cores\t: 2\n\n"
        "processor\t: 9\nflags\t: a b\ncore id\t: 9\ncpu cores\t: 2\n\n");
}

TEST_CASE("a sandbox that waited keeps its cores only if no others have fewer jobs") {
  const std::string prefix = "test-" + random_hex(8);
  const Cores two{0, 1};
  CoreClaim waiting(two, 1, prefix);
  CoreClaim beside(two, 1, prefix);
  waiting.release();
  CHECK(waiting.renew(two));
  waiting.release();
  beside.release();
  const CoreClaim first(two, 1, prefix);
  CHECK_FALSE((first.cores() == waiting.cores() ? waiting : beside).renew(two));
}

}  // namespace
}  // namespace policyc::sandbox
