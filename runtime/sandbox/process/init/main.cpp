// Process 1 behind `boundary = process`. The set-up has built the job's world and given up its
// rights before it executes this. Init starts the job, reaps orphans, and by ending makes the
// kernel kill everything else in the pid namespace.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include "runtime/sandbox/guest/entry_program.h"
#include "runtime/sandbox/guest/job_stop.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/process/init/job_start.h"
#include "runtime/sandbox/process/init/reaper.h"

namespace policyc::sandbox {
namespace {

// Only the runtime's own programs are lent any.
Result<> place_lent_descriptors(std::map<int, Fd> descriptors, const Landlock& landlock) {
  descriptors.erase(host_program_number);
  for (const auto& [number, lent] : descriptors) {
    struct stat status{};
    if (fstat(lent.get(), &status) == 0 && S_ISDIR(status.st_mode))
      TRY(landlock.allow(lent.get(), Grant::read, true));
    if (number > shared_descriptor || dup2(lent.get(), number) < 0)
      return fail("cannot pass descriptor {} to the job", number);
  }
  return {};
}

Result<> serve(const GuestChannel& supervisor) {
  TRY(protect_first_process());
  const int proc = fcntl(proc_descriptor, F_GETFD) < 0 ? -1 : proc_descriptor;
  const Landlock landlock = TRY(Landlock::inherit(landlock_descriptor));
  const Fd children = TRY(watch_children());

  ReceivedTask received = TRY(receive_task(supervisor));
  const GuestTask& task = received.task;
  const Fd host_program = std::move(received.descriptors[host_program_number]);
  TRY(place_lent_descriptors(std::move(received.descriptors), landlock));
  TRY(enter_workdir(task));
  std::optional<EntryFile> entry;
  if (host_program) {
    TRY(landlock.allow(host_program.get(), Grant::read_execute, false));
  } else {
    entry = TRY(EntryFile::open(task.program));
  }
  TRY(supervisor.send_descriptor(GuestSignal::ready,
                                 entry ? entry->descriptor() : host_program.get()));
  // This overlaps with the supervisor's wait for the disk.
  WaitingJob job = TRY(prepare_job(task, landlock, host_program.get(), children.get()));

  const GuestMessage start = TRY(supervisor.expect(GuestSignal::start));
  if (entry) TRY(entry->check_unchanged());
  TRY(release_job(job, children.get()));
  // From here on, the kernel keeps writers out of a running binary.
  if (entry) TRY(entry->check_unchanged());
  TRY(supervisor.send_descriptor(GuestSignal::started, job.listener.get(), 0, bytes_of(job.state)));
  job.listener.reset();
  close_range(0, shared_descriptor, 0);

  JobClock clock(task.limits, start);
  Reaper reaper(supervisor, task.filter, clock, job.process, job.state.kernel_kills != 0);
  const bool is_empty =
      TRY(follow_job(supervisor, children.get(), proc, clock,
                     [&](pid_t thread, int status) { return reaper.take(thread, status); }));
  if (!is_empty) return {};
  TRY(supervisor.send(GuestSignal::emptied, 0, clock.elapsed_text()));
  // The supervisor still needs the witness, and ends this process when it is done.
  while (true) TRY(supervisor.receive());
}

}  // namespace
}  // namespace policyc::sandbox

// The witness thread may still be running, so no destructor may.
int main() {
  using namespace policyc;
  const sandbox::GuestChannel supervisor{Fd(sandbox::guest_channel_descriptor)};
  if (const auto served = sandbox::serve(supervisor); !served)
    supervisor.send_failure(served.error());
  _exit(0);
}
