#include "runtime/sandbox/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "runtime/support/path.h"
#include "runtime/support/process.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

constexpr Size control_file_limit = mebibytes(64);

struct Control {
  std::string_view controller;
  std::string_view limit;
  std::string_view substitute;
};

constexpr std::array<Control, 4> controls{{
    {"memory", "memory",
     "resident memory is sampled, so a job can pass the limit between samples; without /proc, "
     "RLIMIT_DATA bounds each process instead"},
    {"pids", "processes", "RLIMIT_NPROC holds the count, and reaching it may go unreported"},
    {"cpu", "cpu", "the job starts on as many cores as its limit, rounded up"},
    {"cpuacct", "cpu_time",
     "RLIMIT_CPU bounds each process, and their sum is sampled, which may miss those that have "
     "ended"},
}};

bool host_has_swap() {
  struct sysinfo host{};
  return sysinfo(&host) != 0 || host.totalswap > 0;
}

std::optional<std::uint64_t> number_in(const std::string& path) {
  return parse_unsigned(trim(read_file(path, control_file_limit).value_or("")));
}

// v1 refuses a share above an ancestor's, which then is the stricter limit.
bool ancestor_is_stricter(std::string folder, const Limits& limits) {
  for (; const auto period = number_in(folder + "/cpu.cfs_period_us");
       folder = parent_path(folder)) {
    const auto quota = number_in(folder + "/cpu.cfs_quota_us");
    if (quota && *quota * 1000 <= limits.cpu_millicores * *period) return true;
  }
  return false;
}

std::vector<std::uint64_t> members_of(const std::string& folder) {
  const std::string text = read_file(folder + "/cgroup.procs", control_file_limit).value_or("");
  std::vector<std::uint64_t> members;
  for (const std::string_view line : split(text, '\n')) {
    if (const auto member = parse_unsigned(line)) members.push_back(*member);
  }
  return members;
}

void kill_members(const std::string& folder) {
  for (const std::uint64_t member : members_of(folder)) {
    const auto process = open_process(static_cast<pid_t>(member));
    // The number may have passed to a stranger before it was opened.
    const auto still = members_of(folder);
    if (process && std::ranges::find(still, member) != still.end()) {
      std::ignore = send_signal(process->get(), SIGKILL);
    }
  }
}

}  // namespace

bool Cgroup::has(std::string_view controller) const { return site_.parents.contains(controller); }

std::string Cgroup::path_of(std::string_view controller, std::string_view file) const {
  return fmt::format("{}/{}/{}", site_.parents.find(controller)->second, name_, file);
}

Result<> Cgroup::create(const Limits& limits, Protections& protections) {
  for (const Control& control : controls) {
    if (has(control.controller)) {
      protections.enforced.emplace_back(control.limit);
    } else {
      TRY(protections.do_without({std::string(control.limit), site_.cause, site_.remedy,
                                  std::string(control.substitute)}));
    }
  }
  for (const std::string& parent : site_.distinct_parents()) {
    const std::string folder = join_path(parent, name_);
    if (mkdir(folder.c_str(), 0755) != 0) return fail_errno("cannot make the cgroup {}", folder);
  }
  for (const CgroupSetting& setting : cgroup_settings(limits, site_.version)) {
    if (has(setting.controller)) TRY(apply(setting, limits, protections));
  }
  return {};
}

Result<> Cgroup::apply(const CgroupSetting& setting, const Limits& limits,
                       Protections& protections) const {
  auto written = write_existing(AT_FDCWD, path_of(setting.controller, setting.file), setting.value);
  if (written) return {};
  const int code = written.error().system_code;
  if (code == ENOENT && (setting.file.contains("swap.") || setting.file.contains("memsw."))) {
    if (!host_has_swap()) return {};
    return protections.do_without({"swap", "its kernel does not account for swap",
                                   "boot with swapaccount=1, or turn swap off",
                                   "the job may use swap beyond its memory limit"});
  }
  if (code == EINVAL && setting.file == "cpu.cfs_quota_us" &&
      ancestor_is_stricter(site_.parents.at("cpu"), limits)) {
    return {};
  }
  return written;
}

Result<Fd> Cgroup::open_for_clone() const {
  if (site_.version == CgroupVersion::v1 || site_.parents.empty()) return Fd();
  return open_file(path_of("cpuacct", ""), O_RDONLY | O_DIRECTORY);
}

Result<> Cgroup::join() const {
  if (site_.version == CgroupVersion::v2) return {};
  for (const std::string& parent : site_.distinct_parents()) {
    TRY(write_existing(AT_FDCWD, fmt::format("{}/{}/tasks", parent, name_), "0"));
  }
  return {};
}

// From a file of one number, or with a `key`, of "key number" lines. Zero if it is not there.
std::uint64_t Cgroup::read_number(std::string_view controller, std::string_view file,
                                  std::string_view key) const {
  if (!has(controller)) return 0;
  const std::string text = read_file(path_of(controller, file), control_file_limit).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (key.empty() || words.front() == key) return parse_unsigned(words.back()).value_or(0);
  }
  return 0;
}

void Cgroup::measure(ResourceUsage& usage) const {
  // Older kernels keep no peaks, and then the highest sample stands in.
  const auto peak = [this](std::string_view controller, auto kept, auto current) {
    const std::uint64_t value = read_number(controller, kept);
    return value > 0 ? value : read_number(controller, current);
  };
  const bool is_v1 = site_.version == CgroupVersion::v1;
  const std::uint64_t microseconds = is_v1 ? read_number("cpuacct", "cpuacct.usage") / 1000
                                           : read_number("cpuacct", "cpu.stat", "usage_usec");
  const Size memory{
      peak("memory", is_v1 ? "memory.max_usage_in_bytes" : "memory.peak", "memory.current")};
  const std::uint64_t with_init = peak("pids", "pids.peak", "pids.current");

  usage.cpu_time = std::max(usage.cpu_time, {static_cast<std::int64_t>(microseconds / 1000)});
  usage.peak_memory = std::max(usage.peak_memory, memory);
  usage.peak_processes = std::max(usage.peak_processes, std::max(with_init, 1UL) - 1);
  usage.out_of_memory |=
      read_number("memory", is_v1 ? "memory.oom_control" : "memory.events", "oom_kill") > 0;
  usage.out_of_processes |= read_number("pids", "pids.events", "max") > 0;
}

void Cgroup::lift_cpu_limit() const {
  if (!has("cpu")) return;
  const bool is_v1 = site_.version == CgroupVersion::v1;
  std::ignore = write_existing(AT_FDCWD, path_of("cpu", is_v1 ? "cpu.cfs_quota_us" : "cpu.max"),
                               is_v1 ? "-1" : "max");
}

Result<> Cgroup::remove() const {
  Result<> result;
  for (const std::string& parent : site_.distinct_parents()) {
    if (auto removed = remove_cgroup(join_path(parent, name_)); !removed) result = removed;
  }
  return result;
}

Result<> remove_cgroup(const std::string& folder) {
  Result<> result;
  wait_until(seconds(10), [&] {
    result = {};
    if (rmdir(folder.c_str()) == 0 || errno == ENOENT) return true;
    result = fail_errno("cannot remove the cgroup {}", folder);
    if (result.error().system_code != EBUSY) return true;
    kill_members(folder);
    return false;
  });
  return result;
}

}  // namespace policyc
