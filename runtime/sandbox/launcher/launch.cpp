#include "runtime/sandbox/launcher/launch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "runtime/base/process.h"
#include "runtime/sandbox/guest/entry_program.h"
#include "runtime/sandbox/guest/launcher_terms.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/job_filters.h"
#include "runtime/sandbox/launcher/tracer.h"

namespace policyc::sandbox {
namespace {

using Streams = std::array<Fd, 3>;

Result<> load(const BpfProgram& filter) {
  if (load_seccomp_filter(filter) == 0) return {};
  return fail_errno("cannot load the syscall filter");
}

Result<> enter_job_tree() {
  if (chroot(job_tree) == 0 && chdir("/") == 0) return {};
  return fail_errno("cannot enter the job's root");
}

// The chroot leaves out what the kernel's own root has: /sys, and a /dev and /tmp without bounds.
Result<> become_job(const GuestTask& task, const LaunchIdentities& identities,
                    const Streams& streams, const GuestChannel& launcher,
                    volatile int& exec_error) {
  TRY(identities.become_jobs_user());
  TRY(enter_job_tree());
  umask(022);
  if (setsid() < 0) return fail_errno("cannot start a session");
  for (std::size_t number = 0; number < streams.size(); ++number) {
    if (dup2(streams[number].get(), static_cast<int>(number)) < 0)
      return fail_errno("cannot pass a descriptor to the job");
  }
  // Under gVisor the launcher was started as this user, and still counts as one of its processes.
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

}  // namespace

Result<> launch(const GuestChannel& outside, const LaunchIdentities& identities) {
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
    launcher.send_failure(become_job(task, identities, streams, launcher, exec_error).error());
    _exit(1);
  }
  streams = {};
  launcher = GuestChannel();
  TRY(job.expect(GuestSignal::ready));
  Tracer tracer(task, outside, std::move(supervisor), first);
  TRY(tracer.attach());
  const Fd proc = TRY(open_file("/proc", O_RDONLY | O_DIRECTORY));
  TRY(enter_job_tree());
  TRY(identities.protect_launcher());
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
