#include "runtime/sandbox/init.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "runtime/sandbox/channel.h"
#include "runtime/sandbox/entry_program.h"
#include "runtime/sandbox/gvisor/guest.h"
#include "runtime/sandbox/host_support.h"
#include "runtime/sandbox/job_filters.h"
#include "runtime/sandbox/job_root.h"
#include "runtime/sandbox/job_start.h"
#include "runtime/sandbox/mount_sources.h"
#include "runtime/sandbox/privileges.h"
#include "runtime/sandbox/reaper.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr int handed_descriptor = 3;
constexpr int channel_descriptor = 4;

// Closes everything inherited. Copies of the channel hold 0 to 3 until the job's own replace them.
bool keep_only_channel(int socket) {
  if (dup2(socket, channel_descriptor) < 0 || fcntl(channel_descriptor, F_SETFD, FD_CLOEXEC) != 0) {
    return false;
  }
  for (int descriptor = 0; descriptor < channel_descriptor; ++descriptor) {
    if (dup3(channel_descriptor, descriptor, O_CLOEXEC) < 0) return false;
  }
  return close_range(channel_descriptor + 1, ~0U, 0) == 0;
}

Result<> give_to_job(const Fd& file, int descriptor) {
  if (dup2(file.get(), descriptor) < 0) return fail_errno("cannot pass a descriptor to the job");
  return {};
}

Result<> detach_from_host() {
  umask(022);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;  // each mount's source is open at once
  setrlimit(RLIMIT_NOFILE, &files);
  if (setsid() < 0) return fail_errno("cannot leave the terminal");
  if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return namespaces_refused(errno);
  return {};
}

// A change of ids resets both settings, so this follows it. A supervisor that died before is
// noticed on the channel.
Result<> tie_to_supervisor() {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0) {
    return fail_errno("cannot protect the sandbox's init");
  }
  return {};
}

// Slow to make, so it overlaps with the supervisor's making of the cgroup.
Result<> enter_own_network() {
  if (unshare(CLONE_NEWNET) != 0) return namespaces_refused(errno);
  return bring_up_loopback();
}

// These take their owner and their root from the job's user and cgroup.
Result<> enter_remaining_namespaces() {
  if (unshare(CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP) != 0 || sethostname("job", 3) != 0 ||
      setdomainname("", 0) != 0) {
    return namespaces_refused(errno);
  }
  return {};
}

Result<Landlock> prepare_landlock(Protections& protections) {
  Landlock landlock = TRY(Landlock::create());
  if (landlock.abi() == 0) {
    TRY(protections.do_without(missing_landlock()));
  } else {
    protections.enforced.push_back(fmt::format("landlock_abi_{}", landlock.abi()));
  }
  return landlock;
}

// Made by the job's user, or it could not open /dev/stdout.
Result<> connect_stream(const Channel& channel, Signal signal, int descriptor) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  const Fd reading(ends[0]);
  TRY(give_to_job(Fd(ends[1]), descriptor));
  return channel.send_descriptor(signal, reading.get());
}

struct World {
  Landlock landlock;
  Fd host_program{};                 // either this
  std::optional<EntryFile> entry{};  // or this
  Fd proc{};

  [[nodiscard]] int program() const { return entry ? entry->descriptor() : host_program.get(); }
  [[nodiscard]] Result<> check_entry() const {
    return entry ? entry->check_unchanged() : Result<>();
  }
};

Result<> receive_host_files(const SandboxPlan& plan, const Channel& channel, World& world) {
  if (plan.from_host) {
    world.host_program = TRY(channel.expect(Signal::program)).descriptor;
    TRY(world.landlock.allow(world.program(), Grant::read_execute, false));
  }
  if (plan.handed >= 0) {
    const Fd handed = TRY(channel.expect(Signal::handed)).descriptor;
    struct stat status{};
    if (fstat(handed.get(), &status) == 0 && S_ISDIR(status.st_mode))
      TRY(world.landlock.allow(handed.get(), Grant::read, true));
    TRY(give_to_job(handed, handed_descriptor));
  }
  return {};
}

Result<> report_world(const Channel& channel, const JobRoot& root, const Protections& protections) {
  for (const auto& [index, folder, allowance] : root.writable) {
    TRY(channel.send_descriptor(Signal::writable, folder.get(), static_cast<int>(index),
                                bytes_of(allowance)));
  }
  for (const auto& [index, folder] : root.supplied) {
    TRY(channel.send_descriptor(Signal::supplied, folder.get(), static_cast<int>(index)));
  }
  if (root.proc) TRY(channel.send_descriptor(Signal::proc, root.proc.get()));
  for (const auto& control : protections.enforced) TRY(channel.send(Signal::enforced, 0, control));
  for (const auto& [control, cause, remedy, substitute] : protections.shortfalls) {
    TRY(channel.send(Signal::degraded, 0, join({control, cause, remedy, substitute}, {"\0", 1})));
  }
  return {};
}

bool may_watch_files(const Bundle& bundle) {
  return may_allow(bundle.filters[host_architecture()].loaded, SYS_inotify_init1) ||
         may_allow(bundle.filters[host_architecture()].loaded, SYS_inotify_add_watch);
}

Result<World> build_world(const SandboxPlan& plan, const HostIdentity& identity,
                          const Cgroup& cgroup, const Channel& channel, const Guest* guest) {
  // Opened first, because a borrowed identity may be unable to reach them.
  auto mounts = TRY(open_mount_sources(plan.bundle, plan.private_paths, plan.image_root));
  if (!plan.host_network) TRY(enter_own_network());
  TRY(channel.expect(Signal::mapped));
  if (!identity.owns_namespace && may_watch_files(plan.bundle)) share_file_watches();
  TRY(cgroup.join());
  TRY(assume_identity(identity));
  TRY(tie_to_supervisor());

  Protections protections{plan.allow_degraded};
  // runsc mounts, which Landlock would forbid.
  World world{guest != nullptr ? Landlock() : TRY(prepare_landlock(protections))};
  JobRoot root(std::move(mounts), plan.generated, world.landlock, protections, guest);
  TRY(channel.send_descriptor(Signal::root, TRY(root.create())));
  TRY(enter_remaining_namespaces());
  TRY(root.attach_mounts());
  TRY(receive_host_files(plan, channel, world));

  TRY(channel.expect(Signal::staged));
  TRY(give_to_job(TRY(root.seal()), STDIN_FILENO));
  TRY(connect_stream(channel, Signal::standard_output, STDOUT_FILENO));
  TRY(connect_stream(channel, Signal::standard_error, STDERR_FILENO));
  TRY(report_world(channel, root, protections));
  for (const Listener& listener : plan.listeners)
    TRY(channel.send_descriptor(Signal::listener, TRY(open_listener(listener)).get()));
  world.proc = std::move(root.proc);
  return world;
}

// Whatever can fail is done before the approval is used up, and with the job's own rights.
Result<> become_like_job(const SandboxPlan& plan, const Cgroup& cgroup, World& world) {
  const BpfProgram& filter = plan.bundle.filters[host_architecture()].loaded;
  if (may_allow(filter, SYS_keyctl) || may_allow(filter, SYS_add_key) ||
      may_allow(filter, SYS_request_key)) {
    TRY(leave_session_keyring());
  }
  if (plan.bundle.limits.open_files <= handed_descriptor) {
    return fail("`open_files` must be at least 4, since starting a job takes one descriptor");
  }
  TRY(drop_capabilities());
  const std::string& workdir = plan.bundle.process.workdir;
  if (chdir(workdir.c_str()) != 0) return fail_errno("cannot enter the workdir {}", workdir);
  if (!plan.from_host) world.entry = TRY(EntryFile::open(plan.program));
  return set_process_limits(plan.bundle.limits, cgroup, static_cast<bool>(world.proc));
}

Result<> live_with_gvisor(const SandboxPlan& plan, const HostIdentity& identity,
                          const Cgroup& cgroup, const GvisorHost& gvisor, const Channel& channel) {
  Guest guest(plan, gvisor, TRY(open_runsc_sources(gvisor)));
  World world = TRY(build_world(plan, identity, cgroup, channel, &guest));
  TRY(guest.boot(cgroup));
  TRY(become_like_job(plan, cgroup, world));
  TRY(guest.wait_until_ready());
  TRY(channel.send_descriptor(Signal::sealed, world.program()));

  TRY(channel.expect(Signal::start));
  TRY(world.check_entry());
  const Fd denied_calls = TRY(guest.start());
  TRY(world.check_entry());
  TRY(channel.send_descriptor(Signal::started, denied_calls.get(), 0,
                              bytes_of(SupervisionTerms{})));
  close_range(0, handed_descriptor, 0);
  return guest.attend(channel);
}

Result<> live(const SandboxPlan& plan, const HostIdentity& identity, const Cgroup& cgroup,
              const std::optional<GvisorHost>& gvisor, const Channel& channel) {
  TRY(detach_from_host());
  if (gvisor) return live_with_gvisor(plan, identity, cgroup, *gvisor, channel);
  World world = TRY(build_world(plan, identity, cgroup, channel, nullptr));
  const Fd children = TRY(watch_children());
  TRY(become_like_job(plan, cgroup, world));
  TRY(channel.send_descriptor(Signal::sealed, world.program()));
  // This overlaps with the supervisor's wait for the disk.
  WaitingJob job = TRY(prepare_job(plan, world.landlock, world.program(), children.get()));

  TRY(channel.expect(Signal::start));
  TRY(world.check_entry());
  TRY(release_job(job, children.get()));
  TRY(world.check_entry());  // from here on, the kernel keeps writers out of a running binary
  TRY(channel.send_descriptor(Signal::started, job.listener.get(), 0, bytes_of(job.terms)));
  job.listener.reset();
  close_range(0, handed_descriptor, 0);
  return reap(channel, plan.bundle, job, children.get(), world.proc.get());
}

}  // namespace

void run_init(const SandboxPlan& plan, const HostIdentity& identity, const Cgroup& cgroup,
              const std::optional<GvisorHost>& gvisor, int channel_socket) {
  if (!keep_only_channel(channel_socket)) _exit(1);
  const Channel channel{Fd(channel_descriptor)};
  // This is a copy of the supervisor, so nothing may unwind or return into the supervisor's code.
  try {
    const auto result = live(plan, identity, cgroup, gvisor, channel);
    if (!result)
      std::ignore =
          channel.send(Signal::failed, result.error().system_code, result.error().message);
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace policyc::sandbox
