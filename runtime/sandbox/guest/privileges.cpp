#include "runtime/sandbox/guest/privileges.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/base/file.h"
#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {
namespace {

struct JobLimit {
  const char* name;
  int resource;
  std::uint64_t Limits::* value;
};

// Process 1 is not held to these. RLIMIT_NOFILE also bounds the descriptors that all of a user's
// processes have in flight, so under it process 1 could fail to send its own.
constexpr std::array job_limits{JobLimit{"open_files", RLIMIT_NOFILE, &Limits::open_files}};

}  // namespace

Result<> rename_self(uid_t outside, uid_t inside) {
  // gVisor has no such file, and needs none.
  if (path_exists("/proc/self/setgroups"))
    TRY(write_existing(AT_FDCWD, "/proc/self/setgroups", "deny"));
  const std::string map = fmt::format("{} {} 1", inside, outside);
  TRY(write_existing(AT_FDCWD, "/proc/self/uid_map", map));
  return write_existing(AT_FDCWD, "/proc/self/gid_map", map);
}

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

Result<> protect_first_process() {
  if (prctl(PR_SET_DUMPABLE, 0) != 0 ||
      dup3(guest_channel_descriptor, shared_descriptor, O_CLOEXEC) < 0 ||
      close_range(guest_channel_descriptor, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {
    return fail_errno("cannot protect the sandbox's init");
  }
  return {};
}

Result<> lower_limit(int resource, std::uint64_t most) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return fail_errno("cannot read a process limit");
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, most);
  if (setrlimit(resource, &limit) != 0) return fail_errno("cannot set a process limit");
  return {};
}

std::vector<std::string> job_limit_names(const Limits& limits) {
  std::vector<std::string> names;
  for (const JobLimit& limit : job_limits) {
    if (limits.*limit.value != 0) names.emplace_back(limit.name);
  }
  return names;
}

Result<> check_job_limits(const Limits& limits) {
  if (limits.open_files > shared_descriptor) return {};
  return fail("`open_files` must be at least 4, since starting a job takes one descriptor");
}

bool set_job_limits(const Limits& limits) {
  return std::ranges::all_of(job_limits, [&](const JobLimit& limit) {
    const std::uint64_t most = limits.*limit.value;
    return most == 0 || lower_limit(limit.resource, most);
  });
}

}  // namespace policyc::sandbox
