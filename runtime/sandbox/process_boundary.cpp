// A sandbox, from the supervisor's side. init.cpp is the other side. Under `boundary = gvisor` the
// same sandbox holds runsc, and that holds the job.
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/channel.h"
#include "runtime/sandbox/host_support.h"
#include "runtime/sandbox/init.h"
#include "runtime/sandbox/job_root.h"
#include "runtime/sandbox/process_sample.h"
#include "runtime/sandbox/socket_memory.h"
#include "runtime/base/outer_filter.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr Duration kill_patience = seconds(30);
// So that a launcher that has been taken over cannot keep the supervisor from its deadlines.
constexpr int messages_in_a_turn = 256;

// Like fork. clone3 is used only where it is needed, because container filters often refuse it.
long fork_into_namespaces(const Fd& cgroup, int& process_descriptor) {
  constexpr std::uint64_t flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_PIDFD;
  if (!cgroup) return syscall(SYS_clone, flags | SIGCHLD, 0, &process_descriptor, 0, 0);
  clone_args arguments{.flags = flags | CLONE_INTO_CGROUP,
                       .pidfd = reinterpret_cast<std::uint64_t>(&process_descriptor),
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<std::uint64_t>(cgroup.get())};
  return syscall(SYS_clone3, &arguments, sizeof arguments);
}

Shortfall shortfall_in(std::string_view message) {
  auto fields = split(message, '\0');
  fields.resize(4);
  return {std::string(fields[0]), std::string(fields[1]), std::string(fields[2]),
          std::string(fields[3])};
}

class ProcessSandbox final : public Sandbox {
 public:
  explicit ProcessSandbox(const SandboxPlan& plan)
      : plan_(plan), cgroup_(plan.cgroups, plan.name), protections_{plan.allow_degraded} {}
  ~ProcessSandbox() override { std::ignore = ProcessSandbox::destroy(); }

  Result<> prepare() {
    TRY(check_kernel_version());
    TRY(check_needed_calls());
    identity_ = TRY(choose_identity());
    protections_.enforced = {"namespaces", "mounts", "no_capabilities", "seccomp", "open_files"};
    if (plan_.bundle.boundary == BoundaryKind::gvisor) gvisor_ = TRY(GvisorHost::find(plan_.home));
    // On v1 init joins by itself after `mapped`, so it can make its network in the meantime.
    const bool is_cloned_into_cgroup = plan_.cgroups.version == CgroupVersion::v2;
    if (is_cloned_into_cgroup) TRY(create_cgroup());
    const pid_t init = TRY(start_init());
    if (!is_cloned_into_cgroup) TRY(create_cgroup());
    if (!plan_.host_network) sockets_.emplace(init, cgroup_.has("memory"));
    if (const auto mapped = map_identity(init, identity_); !mapped) {
      // Init may have ended already, and then its own reason is the better one.
      if (wait_readable(channel_.descriptor(), {})) TRY(channel_.receive());
      return namespaces_refused(mapped.error().system_code);
    }
    TRY(channel_.send(Signal::mapped));
    root_ = TRY(expect(Signal::root)).descriptor;
    return send_host_files();
  }

  Result<Fd> stage_file(const std::string& path, bool executable) override {
    const ActingAs job(identity_);
    return open_beneath(TRY(staging_folder(path)), base_name(path), O_WRONLY | O_CREAT | O_EXCL,
                        executable ? 0755 : 0644);
  }

  Result<> stage_link(const std::string& path, const std::string& target) override {
    const ActingAs job(identity_);
    if (symlinkat(target.c_str(), TRY(staging_folder(path)), base_name(path).c_str()) == 0)
      return {};
    return fail_errno("cannot make the link {}", path);
  }

  Result<Fd> stage_standard_input() override {
    const ActingAs job(identity_);
    return open_beneath(root_.get(), std::string(staged_standard_input), O_WRONLY);
  }

  Result<Fd> staged_folder(const std::string& path) override {
    return open_beneath(root_.get(), path.substr(1), O_PATH | O_DIRECTORY);
  }

  Result<> end_staging() override {
    if (!root_) return {};
    root_.reset();
    last_folder_.reset();
    return channel_.send(Signal::staged);
  }

  Result<SealedSandbox> seal() override {
    TRY(end_staging());
    SealedSandbox sealed{.protections = protections_};
    while (!sealed.program) take(TRY(explained(channel_.receive())), sealed);
    return sealed;
  }

  Result<Fd> supply_file(const std::string& path) override {
    const auto folder = supplied_.find(parent_path(path));
    if (folder == supplied_.end()) return fail("the bundle has no mount for {}", path);
    const ActingAs job(identity_);
    return open_beneath(folder->second.get(), base_name(path), O_RDWR | O_CREAT | O_EXCL, 0644);
  }

  Result<StartedJob> start() override {
    supplied_.clear();
    TRY(channel_.send(Signal::start));
    Message started = TRY(expect(Signal::started));
    const auto terms = value_in<SupervisionTerms>(started.text);
    if (!terms) broken_invariant("init started a job without its terms");
    return StartedJob{std::move(started.descriptor), *terms};
  }

  [[nodiscard]] int end_descriptor() const override { return channel_.descriptor(); }

  const JobState& hear() override {
    for (int heard = 0; heard < messages_in_a_turn && !state_.is_over() &&
                        wait_readable(channel_.descriptor(), {});
         ++heard) {
      state_.take(channel_.receive().value_or(Message{Signal::failed}));
    }
    return state_;
  }

  ResourceUsage usage() override {
    const Size in_sockets = sockets_ && init_ ? sockets_->sample() : Size{};
    cgroup_.measure(usage_, in_sockets);
    if (proc_) add_sample(sample_processes(proc_.get()), in_sockets);
    if (gvisor_) gvisor_->count_processes(usage_, plan_.bundle.limits);
    return usage_;
  }

  void terminate() override { std::ignore = channel_.send(Signal::terminate); }

  void clear(bool list_survivors) override {
    std::ignore = channel_.send(Signal::clear, list_survivors ? 1 : 0);
    cgroup_.lift_cpu_limit();
  }

  Result<std::optional<ProcessEnd>> kill() override {
    if (!init_) return state_.first_end;
    // The kernel reports the end of a namespace's init only after all its other processes are gone.
    if (!wait_readable(init_.get(), {})) {
      TRY(send_signal(init_.get(), SIGKILL));
      cgroup_.lift_cpu_limit();
      if (!wait_readable(init_.get(), kill_patience)) {
        return fail("a process of the job is still there {} after SIGKILL",
                    to_string(kill_patience));
      }
    }
    siginfo_t unused{};
    waitid(P_PIDFD, static_cast<id_t>(init_.get()), &unused, WEXITED);
    init_.reset();
    return hear().first_end;
  }

  Result<> destroy() override {
    if (std::exchange(destroyed_, true)) return {};
    const auto killed = kill();
    proc_.reset();
    supplied_.clear();
    root_.reset();
    last_folder_.reset();
    TRY(cgroup_.remove());
    if (!killed) return Failure(killed.error());
    return {};
  }

 private:
  Result<> create_cgroup() {
    if (plan_.announce) TRY(plan_.announce());
    if (gvisor_) return GvisorHost::create_cgroup(cgroup_, plan_.bundle.limits, protections_);
    return cgroup_.create(plan_.bundle.limits, protections_);
  }

  Result<pid_t> start_init() {
    auto [ours, theirs] = TRY(Channel::make_pair());
    const Fd cgroup = TRY(cgroup_.open_for_clone());
    int descriptor = -1;
    const MakingNamespaceAs owner(identity_);
    long child = fork_into_namespaces(cgroup, descriptor);
    // Without clone3, init is moved into its cgroup before it is told to go on, which is slower.
    const bool must_move = child < 0 && errno == ENOSYS && cgroup;
    if (must_move) child = fork_into_namespaces(Fd(), descriptor);
    if (child < 0) return namespaces_refused(errno);
    if (child == 0) run_init(plan_, identity_, cgroup_, gvisor_, theirs.descriptor());
    init_.reset(descriptor);
    channel_ = std::move(ours);
    if (must_move) TRY(write_existing(cgroup.get(), "cgroup.procs", std::to_string(child)));
    return static_cast<pid_t>(child);
  }

  Result<> send_host_files() {
    if (plan_.from_host) {
      TRY(channel_.send_descriptor(Signal::program, TRY(open_file(plan_.program, O_RDONLY)).get()));
    }
    if (plan_.handed < 0) return {};
    return channel_.send_descriptor(Signal::handed, plan_.handed);
  }

  Result<Message> expect(Signal signal) { return explained(channel_.expect(signal)); }

  Result<Message> explained(Result<Message> received) {
    if (received) return received;
    if (const auto outer = outer_limit_met(usage())) return fail("{}", *outer);
    if (!usage_.out_of_memory) return received;
    return fail("the memory limit of {} is too small to start a job",
                to_string(plan_.bundle.limits.memory));
  }

  // Lists are sorted, so most files share a folder with the one before.
  Result<int> staging_folder(const std::string& path) {
    std::string folder = parent_path(path).substr(1);
    if (!last_folder_ || folder != last_folder_path_) {
      last_folder_ = TRY(make_folders_beneath(root_.get(), folder, 0755));
      last_folder_path_ = std::move(folder);
    }
    return last_folder_.get();
  }

  [[nodiscard]] const Mount& mount_in(const Message& message) const {
    return plan_.bundle.mounts.at(static_cast<std::size_t>(message.value));
  }

  void take(Message message, SealedSandbox& sealed) {
    Fd& given = message.descriptor;
    switch (message.signal) {
      case Signal::standard_output:
        sealed.standard_output = std::move(given);
        break;
      case Signal::standard_error:
        sealed.standard_error = std::move(given);
        break;
      case Signal::writable:
        sealed.writable.push_back(
            {&mount_in(message), std::move(given),
             value_in<FolderAllowance>(message.text).value_or(FolderAllowance{})});
        break;
      case Signal::supplied:
        supplied_[mount_in(message).path] = std::move(given);
        break;
      case Signal::listener:
        sealed.listeners.push_back(std::move(given));
        break;
      case Signal::proc:
        if (!cgroup_.has("memory") || !cgroup_.has("pids") || !cgroup_.has("cpuacct"))
          proc_ = std::move(given);
        break;
      case Signal::enforced:
        sealed.protections.enforced.push_back(message.text);
        break;
      case Signal::degraded:
        std::ignore = sealed.protections.do_without(shortfall_in(message.text));  // init has asked
        break;
      case Signal::sealed:
        sealed.program = std::move(given);
        break;
      default:
        broken_invariant("init sent a message out of turn");
    }
  }

  void add_sample(const ProcessSample& sample, Size in_sockets) {
    const Limits& limits = plan_.bundle.limits;
    if (!cgroup_.has("cpuacct")) usage_.cpu_time = std::max(usage_.cpu_time, sample.cpu_time);
    if (!cgroup_.has("memory")) {
      usage_.peak_memory = std::max(usage_.peak_memory, {sample.resident.bytes + in_sockets.bytes});
      usage_.out_of_memory = usage_.peak_memory > limits.memory;
    }
    if (!cgroup_.has("pids")) {
      usage_.peak_processes = std::max(usage_.peak_processes, sample.threads);
      // A job of one process is at a limit of one without having asked for more.
      usage_.out_of_processes = usage_.peak_processes >= std::max(limits.processes, 2UL);
    }
  }

  const SandboxPlan& plan_;
  Cgroup cgroup_;
  Protections protections_;
  HostIdentity identity_;
  std::optional<GvisorHost> gvisor_;
  Channel channel_;
  Fd init_;
  Fd root_;
  Fd last_folder_;
  std::string last_folder_path_;
  std::map<std::string, Fd> supplied_;
  Fd proc_;  // kept only to stand in for a missing controller
  ResourceUsage usage_;
  std::optional<SocketGauge> sockets_;
  JobState state_;
  bool destroyed_ = false;
};

}  // namespace

Result<std::unique_ptr<Sandbox>> prepare_sandbox(const SandboxPlan& plan) {
  if ((plan.bundle.image == ImageKind::pinned) == plan.image_root.empty())
    return fail("the policy's image was not opened");
  auto sandbox = std::make_unique<ProcessSandbox>(plan);
  TRY(sandbox->prepare());
  return sandbox;
}

}  // namespace policyc::sandbox
