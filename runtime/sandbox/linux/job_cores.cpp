#include "runtime/sandbox/linux/job_cores.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <ctime>
#include <numeric>

#include <utility>
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

// With more jobs than this on every core, it no longer matters where the next one goes.
constexpr unsigned most_claims_on_a_core = 64;

// As many as any kernel supports. One `cpu_set_t` holds 1,024.
using CoreSet = std::array<cpu_set_t, 8>;

bool take_name(const Fd& socket, std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return bind(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) == 0;
}

// The scheduler put this process on a core that had little else to do.
Cores from_current_core(Cores cores) {
  const auto current = static_cast<unsigned>(std::max(sched_getcpu(), 0));
  std::ranges::rotate(cores, std::ranges::lower_bound(cores, current));
  return cores;
}

// The kernel writes an entry only when it is read, so this is quick on a large host too.
std::string start_of_core_descriptions() {
  const auto file = open_file("/proc/cpuinfo", O_RDONLY);
  std::string text(kibibytes(8).bytes, '\0');
  text.resize(file ? read_some(file->get(), text.data(), text.size()).value_or(0) : 0);
  return text;
}

// The counters stay at zero. `ps` adds the time of the boot to a process's age.
std::string core_statistics(const Cores& cores) {
  constexpr std::string_view counters = "0 0 0 0 0 0 0 0 0 0";
  std::string text = fmt::format("cpu  {}\n", counters);
  for (const unsigned core : cores) text += fmt::format("cpu{} {}\n", core, counters);
  timespec now{};
  timespec uptime{};
  clock_gettime(CLOCK_REALTIME, &now);
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const auto boot = now.tv_sec - uptime.tv_sec - (now.tv_nsec < uptime.tv_nsec ? 1 : 0);
  return text + fmt::format(
                    "intr 0\nctxt 0\nbtime {}\nprocesses 0\nprocs_running 1\nprocs_blocked 0\n"
                    "softirq 0 {}\n",
                    boot, counters);
}

// `possible` bounds the numbers that `getcpu` can give.
std::map<std::string, std::string> core_lists(const Cores& cores, std::size_t possible) {
  Cores all(possible);
  std::iota(all.begin(), all.end(), 0U);
  return {{std::string(online_cores_path), core_list(cores) + "\n"},
          {std::string(present_cores_path), core_list(cores) + "\n"},
          {std::string(possible_cores_path), core_list(all) + "\n"}};
}

}  // namespace

Cores own_cores() {
  CoreSet set{};
  if (sched_getaffinity(0, sizeof set, set.data()) != 0) return {0};
  Cores cores;
  const auto count = static_cast<std::size_t>(CPU_COUNT_S(sizeof set, set.data()));
  for (unsigned core = 0; cores.size() < count; ++core) {
    if (CPU_ISSET_S(core, sizeof set, set.data())) cores.push_back(core);
  }
  return cores;
}

Result<> keep_to_cores(const Cores& cores) {
  CoreSet set{};
  for (const unsigned core : cores) CPU_SET_S(core, sizeof set, set.data());
  if (sched_setaffinity(0, sizeof set, set.data()) != 0) return fail_errno("cannot choose cores");
  return {};
}

std::size_t whole_cores(const Limits& limits) {
  return std::max<std::size_t>((limits.cpu_millicores + 999) / 1000, 1);
}

bool has_own_cores(const Bundle& bundle) {
  return std::ranges::any_of(bundle.mounts, [](const Mount& mount) {
    return mount.kind == MountKind::generated && mount.path == online_cores_path;
  });
}

CoreClaim::CoreClaim(const Cores& candidates, std::size_t count, std::string_view prefix)
    : prefix_(prefix) {
  if (count >= candidates.size()) {
    cores_ = candidates;
  } else {
    claim(from_current_core(candidates), count);
  }
}

bool CoreClaim::renew(const Cores& candidates) {
  if (cores_.size() >= candidates.size()) return cores_ == candidates;
  const Cores before = std::exchange(cores_, {});
  Cores by_preference = candidates;
  std::ranges::stable_partition(
      by_preference, [&](unsigned core) { return std::ranges::binary_search(before, core); });
  claim(std::move(by_preference), before.size());
  return cores_ == before;
}

// Round N takes the cores that have only N claims. Whoever holds names without running a job can
// make the choice worse, and no more.
void CoreClaim::claim(Cores by_preference, std::size_t count) {
  Cores left = std::move(by_preference);
  Fd unnamed;
  for (unsigned round = 0; cores_.size() < count; ++round) {
    for (auto core = left.begin(); core != left.end() && cores_.size() < count;) {
      if (!unnamed) unnamed.reset(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
      if (take_name(unnamed, fmt::format("{}/core/{}/{}", prefix_, *core, round))) {
        names_.push_back(std::exchange(unnamed, Fd()));
      } else if (round < most_claims_on_a_core) {
        ++core;
        continue;
      }
      cores_.push_back(*core);
      core = left.erase(core);
    }
  }
  std::ranges::sort(cores_);
}

CoreClaim CoreClaim::for_job(const Bundle& bundle) {
  return {own_cores(), has_own_cores(bundle) ? whole_cores(bundle.limits) : SIZE_MAX};
}

std::string core_list(const Cores& cores) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return join(ranges, ",");
}

// Programs count physical cores by `core id` or `cpu cores`, so each core is one of its own.
std::string describe_cores(std::string_view host_description, const Cores& cores) {
  const auto lines = split(host_description.substr(0, host_description.find("\n\n")), '\n');
  std::string text;
  for (const unsigned core : cores) {
    for (const std::string_view line : lines) {
      const std::string_view label = line.substr(0, line.find(':'));
      const std::string_view name = trim(label);
      if (name == "processor" || name == "core id" || name.ends_with("apicid")) {
        text += fmt::format("{}: {}\n", label, core);
      } else if (name == "siblings" || name == "cpu cores") {
        text += fmt::format("{}: {}\n", label, cores.size());
      } else {
        text += fmt::format("{}\n", line);
      }
    }
    text += '\n';
  }
  return text;
}

std::map<std::string, std::string> core_files(const Cores& cores) {
  const auto possible = static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_CONF));
  auto files = core_lists(cores, std::max<std::size_t>(possible, cores.back() + 1));
  if (cores.size() < static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN))) {
    files["/proc/stat"] = core_statistics(cores);
    files["/proc/cpuinfo"] = describe_cores(start_of_core_descriptions(), cores);
  }
  return files;
}

std::map<std::string, std::string> emulated_core_files(std::size_t count) {
  Cores cores(count);
  std::iota(cores.begin(), cores.end(), 0U);
  return core_lists(cores, count);
}

}  // namespace policyc::sandbox
