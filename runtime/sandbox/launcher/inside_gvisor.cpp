#include "runtime/sandbox/launcher/inside_gvisor.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "runtime/sandbox/guest/launcher_terms.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/launcher/launch.h"

namespace policyc::sandbox {
namespace {

// gVisor has no `hidepid`, and would show the launcher's descriptors.
bool mount_proc(const std::string& place) {
  constexpr unsigned long flags = MS_RDONLY | MS_NOEXEC;
  return mount("proc", place.c_str(), "proc", flags, nullptr) == 0 &&
         mount("tmpfs", (place + "/1").c_str(), "tmpfs", flags, nullptr) == 0;
}

Result<> add_own_mounts(const std::vector<std::string>& pairs) {
  for (std::size_t index = 0; index + 1 < pairs.size(); index += 2) {
    const std::string& source = pairs[index];
    const std::string place = job_tree + pairs[index + 1];
    // Some releases of gVisor have no /dev/tty.
    if (source == own_terminal_device && !path_exists(source)) continue;
    const bool mounted = source == "/proc"
                             ? mount_proc(place)
                             : mount(source.c_str(), place.c_str(), nullptr, MS_BIND, nullptr) == 0;
    if (!mounted) return fail_errno("cannot mount {} inside gVisor", pairs[index + 1]);
  }
  return {};
}

// gVisor's root user owns the job's files, so the job is that user under its usual number.
Result<> rename_root() {
  if (unshare(CLONE_NEWUSER) != 0) return fail_errno("cannot make a user namespace inside gVisor");
  return rename_self(0, job_id_inside);
}

// As another user, the launcher is beyond the job's signals, limits and tracing. It keeps the
// rights to kill the job's processes, and to see which files they have open.
Result<> leave_jobs_user() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  constexpr std::uint32_t kept = 1U << CAP_KILL | 1U << CAP_SYS_PTRACE;
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{{{kept, kept, 0}}};
  if (prctl(PR_SET_KEEPCAPS, 1) != 0 || setresuid(1, 1, 1) != 0 ||
      syscall(SYS_capset, &header, sets.data()) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0) {
    return fail_errno("cannot protect the launcher");
  }
  return {};
}

}  // namespace

Result<> launch_in_gvisor(const GuestChannel& outside, const std::vector<std::string>& own_mounts) {
  TRY(add_own_mounts(own_mounts));
  return launch(outside, {.become_jobs_user = rename_root, .protect_launcher = leave_jobs_user});
}

}  // namespace policyc::sandbox
