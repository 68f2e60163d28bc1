#include "runtime/sandbox/gvisor/host_side.h"

#include <sys/mman.h>

#include <algorithm>

#include "runtime/base/libexec.h"

namespace policyc::sandbox {
namespace {

constexpr std::uint64_t threads_of_gvisor = 256;
// A process gets a host thread for each of gVisor's threads that has ever run it.
constexpr std::uint64_t host_threads_per_process = 32;

}  // namespace

std::vector<std::string> unobserved_under_gvisor() {
  return {"memory apart from gVisor's", "CPU time apart from gVisor's",
          "calls that gVisor does not implement", "use of the i386 entry",
          "forks refused because of unreaped processes"};
}

Result<GvisorHost> GvisorHost::find(const std::string& home) {
  if (host_architecture() != Architecture::x86_64)
    return fail("`boundary = gvisor` runs only on x86_64");
  GvisorHost host;
  host.runsc = TRY(examine_runsc(home));
  host.launcher = TRY(find_helper_program("launcher"));

  using Counter = std::atomic<std::uint64_t>;
  void* page =
      mmap(nullptr, sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return fail_errno("cannot map a page");
  host.peak_processes = {new (page) Counter, [](Counter* it) { munmap(it, sizeof(Counter)); }};
  return host;
}

Result<> GvisorHost::create_cgroup(Cgroup& cgroup, Limits limits, Protections& protections) {
  limits.processes = threads_of_gvisor + limits.processes * host_threads_per_process;
  Protections found{.allow_degraded = true};
  TRY(cgroup.create(limits, found));
  for (const Shortfall& shortfall : found.shortfalls) {
    if (shortfall.control != "swap") {
      return fail("this host cannot enforce `{}`, and under gVisor nothing can stand in: {}{}{}",
                  shortfall.control, shortfall.cause, before_remedy, shortfall.remedy);
    }
    TRY(protections.do_without(shortfall));
  }
  std::ranges::copy(found.enforced, std::back_inserter(protections.enforced));
  protections.enforced.emplace_back("gvisor");
  return {};
}

void GvisorHost::count_processes(ResourceUsage& usage, const Limits& limits) const {
  const std::uint64_t peak = *peak_processes;
  usage.peak_processes = std::min(peak, limits.processes);
  usage.out_of_processes |= peak > limits.processes;
}

}  // namespace policyc::sandbox
