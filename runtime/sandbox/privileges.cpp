#include "runtime/sandbox/privileges.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>

#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr std::uint64_t queued_signals = 1024;

// A hard limit that is already lower stays.
Result<> lower_limit(__rlimit_resource resource, std::uint64_t most) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return fail_errno("cannot read a process limit");
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, most);
  if (setrlimit(resource, &limit) != 0) return fail_errno("cannot set a process limit");
  return {};
}

Result<> keep_cores(std::uint64_t count) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return fail_errno("cannot list the cores");
  // Counting from the current core spreads concurrent jobs out.
  const auto first = static_cast<std::size_t>(std::max(sched_getcpu(), 0));
  std::uint64_t seen = 0;
  for (std::size_t step = 0; step < CPU_SETSIZE; ++step) {
    const std::size_t core = (first + step) % CPU_SETSIZE;
    if (CPU_ISSET(core, &cores) && ++seen > count) CPU_CLR(core, &cores);
  }
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) return fail_errno("cannot choose cores");
  return {};
}

}  // namespace

Result<> drop_capabilities() {
  unsigned long capability = 0;
  while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0) ++capability;
  // EINVAL marks the end of this kernel's capabilities.
  if (errno != EINVAL || capability == 0)
    return fail_errno("cannot drop capability {}", capability);

  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capset, &header, sets.data()) != 0 ||
      syscall(SYS_capget, &header, sets.data()) != 0) {
    return fail_errno("cannot drop capabilities");
  }
  for (const auto& set : sets) {
    if ((set.effective | set.permitted | set.inheritable) != 0) return fail("a capability is left");
  }
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1) {
    return fail_errno("cannot set no_new_privs");
  }
  return {};
}

Result<> leave_session_keyring() {
  // Where keyctl is missing or filtered for us, it is for the job too.
  if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr) >= 0 || errno == ENOSYS ||
      errno == EPERM) {
    return {};
  }
  return fail_errno("cannot leave the session keyring");
}

void share_file_watches() {
  for (const std::string name : {"instances", "watches"}) {
    const auto quota = read_file("/proc/sys/fs/inotify/max_user_" + name, kibibytes(1));
    const std::uint64_t share = parse_unsigned(trim(quota.value_or(""))).value_or(0) / 4;
    if (share == 0) continue;
    // Each user namespace has files of its own here.
    std::ignore =
        write_existing(AT_FDCWD, "/proc/sys/user/max_inotify_" + name, std::to_string(share));
  }
}

bool limit_open_files(const Limits& limits) {
  return lower_limit(RLIMIT_NOFILE, limits.open_files).has_value();
}

Result<> set_process_limits(const Limits& limits, const Cgroup& cgroup, bool has_proc) {
  // The kernel ignores a core size of 0 when the host pipes cores to a program, but not of 1.
  TRY(lower_limit(RLIMIT_CORE, 1));
  TRY(lower_limit(RLIMIT_RTPRIO, 0));  // real-time scheduling is outside the cpu limit
  // Queued signals and timers count against the invoking user, unless the job has an id of its own.
  TRY(lower_limit(RLIMIT_SIGPENDING, queued_signals + limits.processes));
  if (!cgroup.has("pids")) TRY(lower_limit(RLIMIT_NPROC, limits.processes + threads_of_init));
  if (!cgroup.has("cpu")) TRY(keep_cores((limits.cpu_millicores + 999) / 1000));
  if (!cgroup.has("cpuacct")) {
    TRY(lower_limit(RLIMIT_CPU,
                    static_cast<std::uint64_t>(limits.cpu_time.milliseconds) / 1000 + 1));
  }
  // Only where nothing can be sampled: it counts reserved memory, which breaks some programs.
  if (!cgroup.has("memory") && !has_proc) TRY(lower_limit(RLIMIT_DATA, limits.memory.bytes));
  return {};
}

}  // namespace policyc::sandbox
