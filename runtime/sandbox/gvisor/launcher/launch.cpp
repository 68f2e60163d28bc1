#include "runtime/sandbox/gvisor/launcher/launch.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "runtime/base/process.h"
#include "runtime/format/mount_table.h"
#include "runtime/sandbox/guest/entry_program.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/gvisor/launcher/tracer.h"
#include "runtime/sandbox/gvisor/launcher_terms.h"
#include "runtime/sandbox/job_filters.h"

namespace policyc::sandbox {
namespace {

using Streams = std::array<Fd, 3>;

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

Result<> load(const BpfProgram& filter) {
  if (load_seccomp_filter(filter) == 0) return {};
  return fail_errno("cannot load the syscall filter");
}

// gVisor's root user owns the job's files, so the job is that user under its usual number. The
// chroot leaves out what runsc always mounts: /sys, and a /dev and /tmp without bounds.
Result<> become_job(const GuestTask& task, const Streams& streams, const GuestChannel& launcher,
                    volatile int& exec_error) {
  if (unshare(CLONE_NEWUSER) != 0) return fail_errno("cannot make a user namespace inside gVisor");
  TRY(rename_self(0, job_id_inside));
  if (chroot(job_tree) != 0 || chdir("/") != 0) return fail_errno("cannot enter the job's root");
  umask(022);
  if (setsid() < 0) return fail_errno("cannot start a session");
  for (std::size_t number = 0; number < streams.size(); ++number) {
    if (dup2(streams[number].get(), static_cast<int>(number)) < 0)
      return fail_errno("cannot pass a descriptor to the job");
  }
  // The launcher was started as this user, and still counts as one of its processes.
  const rlimit processes{task.limits.processes + 1, task.limits.processes + 1};
  if (setrlimit(RLIMIT_NPROC, &processes) != 0 || !set_job_limits(task.limits))
    return fail_errno("cannot set a process limit");
  TRY(drop_capabilities());
  TRY(load(tracer_filter()));
  const BpfProgram filter = stopping_at_refusals(reporting_filter_loads(task.filter.loaded));
  const auto environment = as_argument_vector(task.environment);
  TRY(launcher.send(GuestSignal::ready));

  // The command is the word to start. Until it comes, the job's files may not be there.
  const GuestTask command = TRY(receive_task(launcher)).task;
  const auto arguments = as_argument_vector(command.arguments);
  TRY(enter_workdir(task));
  TRY(load(filter));
  execve(command.program.c_str(), arguments.data(), environment.data());
  exec_error = errno;
  __builtin_trap();  // the policy may allow no other call
}

// As another user, the launcher is beyond the job's signals, limits and tracing. It keeps the
// rights to kill the job's processes, and to see which files they have open.
Result<> leave_jobs_user() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  constexpr std::uint32_t kept = 1U << CAP_KILL | 1U << CAP_SYS_PTRACE;
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{{{kept, kept, 0}}};
  if (chroot(job_tree) != 0 || chdir("/") != 0 || prctl(PR_SET_KEEPCAPS, 1) != 0 ||
      setresuid(1, 1, 1) != 0 || syscall(SYS_capset, &header, sets.data()) != 0 ||
      prctl(PR_SET_DUMPABLE, 0) != 0) {
    return fail_errno("cannot protect the launcher");
  }
  return {};
}

}  // namespace

Result<> launch(const GuestChannel& outside, const std::vector<std::string>& own_mounts) {
  TRY(add_own_mounts(own_mounts));
  auto [task, descriptors] = TRY(receive_task(outside));
  Streams streams{std::move(descriptors[STDIN_FILENO]), std::move(descriptors[STDOUT_FILENO]),
                  std::move(descriptors[STDERR_FILENO])};
  Fd supervisor = std::move(descriptors[shared_descriptor]);

  void* page =
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return fail_errno("cannot map a page");
  volatile int& exec_error = *static_cast<int*>(page);
  auto [job, launcher] = TRY(GuestChannel::make_pair());
  const pid_t first = fork();
  if (first < 0) return fail_errno("cannot start the job's process");
  if (first == 0) {
    launcher.send_failure(become_job(task, streams, launcher, exec_error).error());
    _exit(1);
  }
  streams = {};
  launcher = GuestChannel();
  TRY(job.expect(GuestSignal::ready));
  Tracer tracer(task, outside, std::move(supervisor), first);
  TRY(tracer.attach());
  const Fd proc = TRY(open_file("/proc", O_RDONLY | O_DIRECTORY));
  TRY(leave_jobs_user());
  TRY(outside.send(GuestSignal::ready));

  TRY(send_task(job, encode_task(TRY(receive_task(outside)).task), {}));
  if (!TRY(tracer.wait_for_exec())) {
    if (exec_error == 0) TRY(job.receive());
    errno = exec_error;
    return fail_errno("cannot start the program");
  }
  TRY(outside.send(GuestSignal::started));
  return tracer.follow(proc.get());
}

}  // namespace policyc::sandbox
