#include "runtime/sandbox/linux/set_up.h"

#include <fcntl.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/job_filters.h"
#include "runtime/sandbox/linux/host_support.h"
#include "runtime/sandbox/linux/loopback.h"
#include "runtime/sandbox/linux/mount_sources.h"

namespace policyc::sandbox {
namespace {

constexpr int set_up_descriptor = first_boundary_descriptor + boundary_descriptor_count;
constexpr std::uint64_t queued_signals = 1024;

// Closes everything inherited. Copies of the socket hold the lower numbers, so that nothing else
// is opened there before the descriptors for process 1 replace them.
bool keep_only(int socket) {
  if (dup2(socket, set_up_descriptor) < 0 || fcntl(set_up_descriptor, F_SETFD, FD_CLOEXEC) != 0)
    return false;
  for (int descriptor = 0; descriptor < set_up_descriptor; ++descriptor) {
    if (dup3(set_up_descriptor, descriptor, O_CLOEXEC) < 0) return false;
  }
  return close_range(set_up_descriptor + 1, ~0U, 0) == 0;
}

Result<> keep_across_exec(int file, int descriptor) {
  if (dup2(file, descriptor) < 0) return fail_errno("cannot pass a descriptor to the job");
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
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0)
    return fail_errno("cannot protect the sandbox's init");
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

bool may_call_any(const Bundle& bundle, std::initializer_list<long> calls) {
  return std::ranges::any_of(calls, [&](long call) {
    return may_allow(bundle.filters[host_architecture()].loaded, call);
  });
}

// A job whose user namespace is the invoking user's draws on that user's quota of inotify instances
// and watches. This keeps it to a quarter of them, unless /proc/sys is read-only.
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

}  // namespace

bool needs_layer_view(const Mount& mount, const SandboxSpec& spec, const HostIdentity& identity) {
  return mount.kind == MountKind::layer && mount.writable && identity.borrowed &&
         spec.layer_roots.contains(mount.source);
}

void SetUp::run(int socket, const std::function<Result<>()>& steps) {
  if (!keep_only(socket)) _exit(1);
  supervisor_ = SetUpChannel(Fd(set_up_descriptor));
  // This is a copy of the supervisor, so nothing may unwind or return into the supervisor's code.
  try {
    auto result = detach_from_host();
    if (result) result = steps();
    if (!result) supervisor_.send_failure(result.error());
  } catch (...) {
    _exit(1);
  }
  _exit(1);
}

Result<> SetUp::enter_namespaces(const Cores& cores) {
  cores_ = cores;
  // Opened first, because a borrowed identity may be unable to reach them.
  mounts_ = TRY(open_mount_sources(spec_.bundle, terms_.private_paths, spec_.image_root));
  if (!spec_.host_network) TRY(enter_own_network());
  first_program_ = TRY(supervisor_.expect(SetUpSignal::mapped)).descriptor;
  TRY(open_layers());
  if (!identity_.owns_namespace &&
      may_call_any(spec_.bundle, {SYS_inotify_init1, SYS_inotify_add_watch})) {
    share_file_watches();
  }
  TRY(cgroup_.join());
  TRY(assume_identity(identity_));
  return tie_to_supervisor();
}

Result<> SetUp::open_layers() {
  for (PreparedMount& prepared : mounts_) {
    const auto root = spec_.layer_roots.find(prepared.mount.source);
    if (prepared.mount.kind != MountKind::layer || root == spec_.layer_roots.end()) continue;
    prepared.is_detached = needs_layer_view(prepared.mount, spec_, identity_);
    prepared.source = prepared.is_detached
                          ? TRY(supervisor_.expect(SetUpSignal::layer_view)).descriptor
                          : TRY(open_file(root->second, O_PATH | O_DIRECTORY));
  }
  return {};
}

Result<JobTree> SetUp::build_tree(const Landlock& landlock, Kernel kernel) {
  auto generated = spec_.generated;
  if (has_own_cores(spec_.bundle))
    generated.merge(kernel == Kernel::host ? core_files(cores_)
                                           : emulated_core_files(cores_.size()));
  JobRoot root(std::move(mounts_), std::move(generated), landlock, protections_, kernel);
  const JobRoot::StagingAccess staging = TRY(root.create());
  TRY(supervisor_.send_descriptor(SetUpSignal::root, staging.root.get()));
  TRY(supervisor_.send_descriptor(SetUpSignal::standard_input, staging.standard_input.get()));
  TRY(enter_remaining_namespaces());
  TRY(root.attach_mounts());

  const Fd channel = TRY(supervisor_.expect(SetUpSignal::guest_channel)).descriptor;
  TRY(keep_across_exec(channel.get(), guest_channel_descriptor));
  TRY(keep_across_exec(TRY(root.seal()).get(), STDIN_FILENO));
  TRY(connect_stream(SetUpSignal::standard_output, STDOUT_FILENO));
  TRY(connect_stream(SetUpSignal::standard_error, STDERR_FILENO));
  TRY(report(root));
  return JobTree{std::move(root.top), std::move(root.mount_paths), std::move(root.proc)};
}

// Made by the job's user, or it could not open /dev/stdout.
Result<> SetUp::connect_stream(SetUpSignal signal, int descriptor) const {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  const Fd reading(ends[0]);
  TRY(keep_across_exec(Fd(ends[1]).get(), descriptor));
  return supervisor_.send_descriptor(signal, reading.get());
}

Result<> SetUp::report(const JobRoot& root) const {
  for (const auto& [index, folder] : root.writable)
    TRY(supervisor_.send_descriptor(SetUpSignal::writable, folder.get(), static_cast<int>(index)));
  for (const auto& [index, folder] : root.staged)
    TRY(supervisor_.send_descriptor(SetUpSignal::staged, folder.get(), static_cast<int>(index)));
  if (root.proc) TRY(supervisor_.send_descriptor(SetUpSignal::proc, root.proc.get()));
  for (const auto& control : protections_.enforced)
    TRY(supervisor_.send(SetUpSignal::enforced, 0, control));
  for (const auto& [control, cause, remedy, substitute] : protections_.shortfalls) {
    TRY(supervisor_.send(SetUpSignal::degraded, 0,
                         join({control, cause, remedy, substitute}, {"\0", 1})));
  }
  for (const Listener& listener : spec_.listeners)
    TRY(supervisor_.send_descriptor(SetUpSignal::listener, TRY(open_listener(listener)).get()));
  return {};
}

Result<> SetUp::limit_self(bool can_sample_memory) const {
  const Limits& limits = spec_.bundle.limits;
  // The kernel ignores a core size of 0 when the host pipes cores to a program, but not of 1.
  TRY(lower_limit(RLIMIT_CORE, 1));
  TRY(lower_limit(RLIMIT_RTPRIO, 0));  // real-time scheduling is outside the cpu limit
  // Queued signals and timers count against the invoking user, unless the job has an id of its own.
  TRY(lower_limit(RLIMIT_SIGPENDING, queued_signals + limits.processes));
  if (!cgroup_.has("pids")) TRY(lower_limit(RLIMIT_NPROC, limits.processes + threads_of_init));
  const Cores cores = cgroup_.has("cpu") ? cores_ : CoreClaim(cores_, whole_cores(limits)).cores();
  if (cores != own_cores()) TRY(keep_to_cores(cores));
  if (!cgroup_.has("cpuacct"))
    TRY(lower_limit(RLIMIT_CPU, static_cast<std::uint64_t>(limits.cpu_time / seconds(1)) + 1));
  // Only where nothing can be sampled: it counts reserved memory, which breaks some programs.
  if (!cgroup_.has("memory") && !can_sample_memory)
    TRY(lower_limit(RLIMIT_DATA, limits.memory.bytes));
  return {};
}

Result<> SetUp::give_up_rights(const JobTree& tree) const {
  if (may_call_any(spec_.bundle, {SYS_keyctl, SYS_add_key, SYS_request_key}))
    TRY(leave_session_keyring());
  TRY(check_job_limits(spec_.bundle.limits));
  TRY(drop_capabilities());
  return limit_self(static_cast<bool>(tree.proc));
}

Result<> SetUp::become_first_process(const std::vector<std::string>& arguments,
                                     const std::array<int, boundary_descriptor_count>& kept) {
  int number = first_boundary_descriptor;
  for (const int descriptor : kept) {
    if (descriptor >= 0) TRY(keep_across_exec(descriptor, number));
    ++number;
  }
  TRY(supervisor_.send(SetUpSignal::sealed));
  std::array<char*, 1> no_environment{};
  fexecve(first_program_.get(), as_argument_vector(arguments).data(), no_environment.data());
  // The supervisor is listening to process 1 by now.
  Failure failure = fail_errno("cannot start {}", arguments.front());
  send_failure(guest_channel_descriptor, with_remedy(failure, install_helpers).error());
  return failure;
}

// pivot_root(".", ".") stacks the old root on the new one, so no folder is needed to hold it.
Result<> enter_root(int root) {
  if (fchdir(root) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 ||
      umount2(".", MNT_DETACH) != 0 || chdir("/") != 0) {
    return fail_errno("cannot enter the job's root");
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

}  // namespace policyc::sandbox
