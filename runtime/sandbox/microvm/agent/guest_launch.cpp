#include "runtime/sandbox/microvm/agent/guest_launch.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/base/path.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/launcher/launch.h"
#include "runtime/sandbox/linux/mount_calls.h"

namespace policyc::sandbox {
namespace {

Result<> attach_at(const Fd& mount, const std::string& path) {
  return attach_mount(mount.get(), TRY(open_file(path, O_PATH | O_NOFOLLOW)).get());
}

Result<> bind_in_job(const std::string& source, const std::string& path, MountAccess access) {
  const Fd opened = TRY(open_file(source, O_PATH | O_NOFOLLOW));
  return attach_at(TRY(bind_mount(opened.get(), access, false)), normalise_path(job_tree + path));
}

Result<> add_own_mount(const std::string& source, const std::string& path, const Limits& limits) {
  if (source == terminal_folder) {
    const std::string most = std::to_string(limits.terminals);
    return attach_at(TRY(new_mount("devpts", {{"max", most}, {"mode", "620"}, {"ptmxmode", "666"}},
                                   {.writable = true, .devices = true})),
                     job_tree + path);
  }
  if (source != "/proc") return bind_in_job(source, path, {.devices = true});
  TRY(attach_at(TRY(new_mount("proc", {{"hidepid", "ptraceable"}}, {})), job_tree + path));
  for (const std::string_view file : revealing_proc_files)
    TRY(bind_in_job("/empty", std::string(file), {}));
  return {};
}

Result<> mount_job_tree(const GuestSetup& setup) {
  for (const auto& [path, writable, executable] : setup.places) {
    const std::string tree = executable ? served_tree : join_path(served_tree, readable_tree_name);
    TRY(bind_in_job(normalise_path(tree + path), path, {writable, executable}));
  }
  for (std::size_t index = 0; index + 1 < setup.own_mounts.size(); index += 2)
    TRY(add_own_mount(setup.own_mounts[index], setup.own_mounts[index + 1], setup.limits));
  // The launcher's own, which must number processes as the job does.
  return attach_at(TRY(new_mount("proc", {}, {})), "/proc");
}

// The launcher judges each call as one of x86_64, and a listener of the job's own would be asked
// before it. Neither can arise under gVisor.
BpfProgram launcher_guard() {
  return {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, host_audit_architecture, 1, 0),
          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
          BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 0, 3),
          BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
          BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0, 1),
          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EBUSY),
          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
}

// It keeps its capabilities, which it needs to give up the rest.
Result<> become_guests_job_user(const JobCgroup& cgroup) {
  TRY(cgroup.join());
  if (load_seccomp_filter(launcher_guard()) != 0 ||
      prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) != 0 || setgroups(0, nullptr) != 0 ||
      setresgid(job_id_inside, job_id_inside, job_id_inside) != 0 ||
      setresuid(job_id_inside, job_id_inside, job_id_inside) != 0 ||
      prctl(PR_SET_SECUREBITS, 0) != 0)
    return fail_errno("cannot become the job's user");
  return {};
}

}  // namespace

Result<> launch_in_guest(const GuestChannel& agent, const GuestSetup& setup,
                         const JobCgroup& cgroup) {
  TRY(within("cannot mount the job's files in the guest", mount_job_tree(setup)));
  // As root, the launcher is beyond the job's reach already.
  return launch(agent, {.become_jobs_user = [&] { return become_guests_job_user(cgroup); },
                        .protect_launcher = [] { return Result<>(); }});
}

}  // namespace policyc::sandbox
