#include "runtime/sandbox/linux/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <tuple>

#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr Size control_file_limit = mebibytes(64);
// The kernel charges memory in batches, and kills only for a small request.
constexpr Size memory_peak_tolerance = kibibytes(512);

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

std::string text_of(const std::string& path) {
  return read_file(path, control_file_limit).value_or("");
}

std::optional<std::uint64_t> number_in(const std::string& path) {
  return parse_unsigned(trim(text_of(path)));
}

// Those that `file` sets in `folder` and above it.
std::vector<OuterLimit> outer_limits(std::string folder, std::string_view file) {
  constexpr std::uint64_t unlimited = 1ULL << 62;  // how v1 writes "max"
  std::vector<OuterLimit> limits;
  for (; path_exists(folder + "/cgroup.procs") && folder != "/"; folder = parent_path(folder)) {
    const std::uint64_t allowed = number_in(join_path(folder, file)).value_or(unlimited);
    if (allowed < unlimited) limits.push_back({folder, allowed});
  }
  return limits;
}

OuterLimit tightest(const std::vector<OuterLimit>& limits) {
  return limits.empty() ? OuterLimit{} : std::ranges::min(limits, {}, &OuterLimit::allowed);
}

std::uint64_t forks_refused_by(const OuterLimit& outer) {
  return keyed_number(text_of(outer.cgroup + "/pids.events.local"), "max");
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
  const std::string text = text_of(folder + "/cgroup.procs");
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

}  // namespace

std::uint64_t keyed_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (key.empty() || words.front() == key) return parse_unsigned(words.back()).value_or(0);
  }
  return 0;
}

std::vector<std::string> Cgroup::folders() const {
  std::vector<std::string> found = parents_.distinct();
  for (std::string& parent : found) parent = join_path(parent, name_);
  return found;
}

bool Cgroup::has(std::string_view controller) const {
  return parents_.by_controller.contains(controller);
}

std::string Cgroup::path_of(std::string_view controller, std::string_view file) const {
  return fmt::format("{}/{}/{}", parents_.by_controller.find(controller)->second, name_, file);
}

Result<> Cgroup::create(const Limits& limits, Protections& protections) {
  for (const Control& control : controls) {
    if (has(control.controller)) {
      protections.enforced.emplace_back(control.limit);
    } else {
      TRY(protections.do_without({std::string(control.limit), parents_.cause, parents_.remedy,
                                  std::string(control.substitute)}));
    }
  }
  for (const std::string& folder : folders()) {
    if (mkdir(folder.c_str(), 0755) != 0) return fail_errno("cannot make the cgroup {}", folder);
  }
  for (const CgroupSetting& setting : cgroup_settings(limits, parents_.version)) {
    if (has(setting.controller)) TRY(apply(setting, limits, protections));
  }
  memory_limit_ = limits.memory;
  if (parents_.version == CgroupVersion::v2 && has("pids")) {
    for (const OuterLimit& outer : outer_limits(parents_.by_controller.at("pids"), "pids.max"))
      outer_refusals_.emplace_back(outer, forks_refused_by(outer));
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
      ancestor_is_stricter(parents_.by_controller.at("cpu"), limits)) {
    return {};
  }
  return written;
}

Result<Fd> Cgroup::open_for_clone() const {
  if (parents_.version == CgroupVersion::v1 || parents_.by_controller.empty()) return Fd();
  return open_file(path_of("cpuacct", ""), O_RDONLY | O_DIRECTORY);
}

Result<> Cgroup::join() const {
  if (parents_.version == CgroupVersion::v2) return {};
  for (const std::string& folder : folders()) TRY(write_existing(AT_FDCWD, folder + "/tasks", "0"));
  return {};
}

Result<pid_t> Cgroup::fork_inside() const {
  const Fd folder = TRY(open_for_clone());
  clone_args arguments{.flags = CLONE_INTO_CGROUP,
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<std::uint64_t>(folder.get())};
  long child = folder ? syscall(SYS_clone3, &arguments, sizeof arguments) : fork();
  const bool must_move = child < 0 && errno == ENOSYS;
  if (must_move) child = fork();
  if (child < 0) return fail_errno("cannot start a process");
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
                     !(must_move ? write_existing(folder.get(), "cgroup.procs", "0") : join())))
    _exit(1);
  return static_cast<pid_t>(child);
}

std::uint64_t Cgroup::read_number(std::string_view controller, std::string_view file,
                                  std::string_view key) const {
  return has(controller) ? keyed_number(text_of(path_of(controller, file)), key) : 0;
}

void Cgroup::measure(ResourceUsage& usage, Size uncharged) const {
  const std::uint64_t microseconds = parents_.version == CgroupVersion::v1
                                         ? read_number("cpuacct", "cpuacct.usage") / 1000
                                         : read_number("cpuacct", "cpu.stat", "usage_usec");
  usage.cpu_time = std::max(usage.cpu_time, Duration(microseconds / 1000));
  if (has("memory")) measure_memory(usage, uncharged);
  if (has("pids")) measure_processes(usage);
}

// The kernel kills nobody for what sockets hold: v2 lets them pass the limit a little for each
// socket, and v1 gives them a limit of their own. So this adds them up.
void Cgroup::measure_memory(ResourceUsage& usage, Size uncharged) const {
  const bool is_v1 = parents_.version == CgroupVersion::v1;
  const auto number = [this](std::string_view file, std::string_view key = "") {
    return read_number("memory", file, key);
  };
  const std::uint64_t socket_peak = is_v1 ? number("memory.kmem.tcp.max_usage_in_bytes") : 0;
  if (socket_peak > 0) uncharged.bytes += number("memory.kmem.tcp.usage_in_bytes");
  std::uint64_t held = uncharged.bytes + number(is_v1 ? "memory.usage_in_bytes" : "memory.current");
  if (held > memory_limit_.bytes) {
    // Caches do not count here, since the kernel would drop them to make room.
    const std::string parts = text_of(path_of("memory", "memory.stat"));
    held = uncharged.bytes;
    for (const char* part : {"rss", "anon", "shmem", "sock"}) held += keyed_number(parts, part);
    // Pipes and Unix sockets are kernel memory. So are caches of names, which v1 does not count
    // apart, so this is added only for a job whose other sockets hold much.
    if (uncharged.bytes > memory_limit_.bytes / 8) {
      const std::uint64_t kernel =
          is_v1 ? number("memory.kmem.usage_in_bytes") : keyed_number(parts, "kernel");
      held += kernel - std::min(kernel, keyed_number(parts, "slab_reclaimable"));
    }
  }
  // Older kernels keep no peak, and then the highest sample stands in.
  const std::uint64_t peak = number(is_v1 ? "memory.max_usage_in_bytes" : "memory.peak");
  usage.peak_memory = {std::max({usage.peak_memory.bytes, peak, socket_peak, held})};
  usage.is_over_memory |= std::max(held, socket_peak) > memory_limit_.bytes ||
                          (socket_peak > 0 && number("memory.kmem.tcp.failcnt") > 0);
  usage.memory_kills = std::max(usage.memory_kills,
                                number(is_v1 ? "memory.oom_control" : "memory.events", "oom_kill"));
  const bool was_out =
      std::exchange(usage.out_of_memory, usage.is_over_memory || usage.memory_kills > 0);
  if (was_out || usage.is_over_memory || usage.memory_kills == 0) return;
  // v1 does not count the kills for its own limit apart, but none comes without a peak near it.
  const bool is_own = is_v1 ? peak + memory_peak_tolerance.bytes >= memory_limit_.bytes
                            : number("memory.events", "oom") > 0;
  if (!is_own) {
    usage.outer_memory = tightest(outer_limits(parents_.by_controller.at("memory"),
                                               is_v1 ? "memory.limit_in_bytes" : "memory.max"));
  }
}

void Cgroup::measure_processes(ResourceUsage& usage) const {
  const std::uint64_t peak = read_number("pids", "pids.peak");
  const std::uint64_t with_init = peak > 0 ? peak : read_number("pids", "pids.current");
  usage.peak_processes =
      std::max(usage.peak_processes, std::max(with_init, threads_of_init) - threads_of_init);
  if (usage.out_of_processes) return;

  usage.out_of_processes = read_number("pids", "pids.events", "max") > 0;
  if (usage.out_of_processes) {
    const OuterLimit outer = tightest(outer_limits(parents_.by_controller.at("pids"), "pids.max"));
    const std::uint64_t own = read_number("pids", "pids.max");
    // Without a peak, all that is known is which limit is lower.
    if (peak > 0 ? peak < own : outer.allowed > 0 && outer.allowed <= own)
      usage.outer_processes = outer;
    return;
  }
  // Since Linux 6.11, v2 counts a refused fork only where the limit is, and not whose it was.
  for (const auto& [outer, before] : outer_refusals_) {
    if (forks_refused_by(outer) == before) continue;
    usage.out_of_processes = true;
    usage.outer_processes = outer;
  }
}

std::optional<std::uint64_t> Cgroup::count_refusals() const {
  if (!has("memory") || !has("pids")) return std::nullopt;
  const bool is_v1 = parents_.version == CgroupVersion::v1;
  std::uint64_t count =
      read_number("memory", is_v1 ? "memory.oom_control" : "memory.events", "oom_kill") +
      read_number("pids", "pids.events", "max");
  for (const auto& [outer, before] : outer_refusals_) count += forks_refused_by(outer) - before;
  return count;
}

void Cgroup::lift_cpu_limit() const {
  if (!has("cpu")) return;
  const bool is_v1 = parents_.version == CgroupVersion::v1;
  std::ignore = write_existing(AT_FDCWD, path_of("cpu", is_v1 ? "cpu.cfs_quota_us" : "cpu.max"),
                               is_v1 ? "-1" : "max");
}

void Cgroup::kill_processes() const {
  for (const std::string& folder : folders()) kill_members(folder);
}

Result<> Cgroup::remove() const {
  Result<> result;
  for (const std::string& folder : folders()) {
    if (auto removed = remove_cgroup(folder); !removed) result = removed;
  }
  return result;
}

Result<> remove_left_cgroups(const std::string& folder) {
  const std::string parent = parent_path(folder);
  const auto names = list_folder(parent);
  if (!names && names.error().system_code == ENOENT) return {};
  Result<> result = remove_cgroup(folder);
  for (const std::string& name : TRY(names)) {
    if (!name.starts_with(base_name(folder) + "-")) continue;
    if (auto removed = remove_cgroup(join_path(parent, name)); !removed) result = removed;
  }
  return result;
}

}  // namespace policyc::sandbox
