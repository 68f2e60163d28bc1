// The job runs on gVisor's kernel, and runsc runs in the namespaces that `process` would give the
// job itself. So a job that takes over gVisor is still in a sandbox.
//
//   supervisor ── launcher (around) ── runsc ── launcher (inside) ── job
//
// gVisor has no seccomp listener. The inner launcher traces the job, and sends each refused call
// to the supervisor on a socket of its own.
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "runtime/base/process.h"
#include "runtime/sandbox/guest/launcher_terms.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/gvisor/runsc_root.h"
#include "runtime/sandbox/linux/launched_sandbox.h"

namespace policyc::sandbox {
namespace {

constexpr std::uint64_t threads_of_gvisor = 256;
// A process gets a host thread for each of gVisor's threads that has ever run it.
constexpr std::uint64_t host_threads_per_process = 32;

Result<InstalledRunsc> find_usable_runsc(const std::string& cache_file) {
  if (host_architecture() != Architecture::x86_64)
    return fail("`boundary = gvisor` runs only on x86_64");
  return examine_runsc(cache_file);
}

// runsc must be root. It becomes so in namespaces of its own, where the kernel locks the
// restrictions of the job's mounts, and where it has no rights over the job's network.
Result<> become_runsc(const RunscFlags& flags, const SetUp& steps, int link, int log) {
  if (dup2(link, STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
    return fail_errno("cannot pass a descriptor to runsc");
  if (close_range(STDERR_FILENO + 1, ~0U, 0) != 0)
    return fail_errno("cannot keep the sandbox's descriptors from runsc");
  // gVisor opens several descriptors for each mount, and each growth of a threaded process's table
  // stalls it for some 20 ms. With a high one inherited, the table starts large.
  fcntl(STDERR_FILENO, F_DUPFD, 1000);
  TRY(leave_session_keyring());
  TRY(steps.limit_self(true));
  if (prctl(PR_SET_DUMPABLE, 1) != 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return fail_errno("cannot make a user namespace for runsc");
  }
  TRY(rename_self(job_id_inside, 0));
  std::vector<std::string> command = flags.arguments;
  command.insert(command.begin(), "runsc");
  command.insert(command.end(), {"run", "--bundle=/", "job"});
  std::array<char*, 1> no_environment{};
  execve("/runsc", as_argument_vector(command).data(), no_environment.data());
  return fail_errno("cannot start runsc");
}

// Returns a pidfd.
Result<Fd> start_runsc(const RunscFlags& flags, const SetUp& steps, int link, int log) {
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start runsc");
  if (child > 0) return open_process(child);
  std::ignore = write_all(STDERR_FILENO, become_runsc(flags, steps, link, log).error().message);
  _exit(1);
}

class GvisorSandbox final : public LaunchedSandbox {
 public:
  GvisorSandbox(SandboxSpec spec, HostTerms terms, InstalledRunsc runsc, std::string launcher)
      : LaunchedSandbox(std::move(spec), std::move(terms)),
        runsc_(std::move(runsc)),
        launcher_(std::move(launcher)) {}

 protected:
  Result<> create_cgroup(Cgroup& cgroup, Protections& protections) const override {
    Limits limits = bundle().limits;
    limits.processes = threads_of_gvisor + limits.processes * host_threads_per_process;
    return create_whole_cgroup(cgroup, limits, protections);
  }

  Result<> set_up(SetUp& steps) const override {
    const RunscSources sources = TRY(open_runsc_sources(runsc_, launcher_));
    TRY(steps.enter_namespaces(cores()));
    // runsc mounts, which Landlock would forbid.
    const JobTree tree = TRY(steps.build_tree(Landlock(), Kernel::emulated));
    TRY(enter_root(
        TRY(make_runsc_root(bundle(), sources, tree.root.get(), tree.mount_paths)).get()));

    const auto [ours, theirs] = TRY(make_packet_sockets());
    const Fd log = TRY(open_file("/log", O_RDWR | O_CREAT | O_APPEND, 0600));
    const Fd runsc = TRY(start_runsc(runsc_.flags, steps, theirs.get(), log.get()));
    if (chroot(job_tree) != 0 || chdir("/") != 0) return fail_errno("cannot enter the job's root");
    TRY(steps.give_up_rights(tree));
    return steps.become_first_process({"policyc-launcher", around_kernel, "runsc"},
                                      {ours.get(), log.get(), runsc.get()});
  }

 private:
  InstalledRunsc runsc_;
  std::string launcher_;
};

class GvisorBoundary final : public Boundary {
 public:
  [[nodiscard]] Abilities abilities() const override {
    return {.unobserved = {"memory apart from gVisor's", "CPU time apart from gVisor's",
                           "calls that gVisor does not implement", "use of the i386 entry",
                           "forks refused because of unreaped processes",
                           "pseudo-terminals that are never unlocked"}};
  }

  [[nodiscard]] std::vector<std::string> installed_files() const override {
    return {find_first_program("launcher").value_or(""), find_runsc().value_or("")};
  }

  [[nodiscard]] Result<std::string> examine_host() const override {
    const InstalledRunsc runsc = TRY(find_usable_runsc(""));
    return fmt::format("{}, version {}, with {}", runsc.path, runsc.flags.version,
                       runsc.flags.platform);
  }

  [[nodiscard]] Result<std::unique_ptr<Sandbox>> prepare(SandboxSpec spec,
                                                         HostTerms terms) const override {
    InstalledRunsc runsc = TRY(find_usable_runsc(terms.cache_file));
    const std::string launcher = TRY(find_first_program("launcher"));
    auto sandbox = std::make_unique<GvisorSandbox>(std::move(spec), std::move(terms),
                                                   std::move(runsc), launcher);
    TRY(sandbox->prepare(launcher));
    return sandbox;
  }
};

}  // namespace

const Boundary& gvisor_boundary() {
  static const GvisorBoundary boundary;
  return boundary;
}

}  // namespace policyc::sandbox
