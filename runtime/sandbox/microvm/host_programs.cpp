#include "runtime/sandbox/microvm/host_programs.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <tuple>

#include "runtime/base/process.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/linux/mount_sources.h"

namespace policyc::sandbox {
namespace {

// They become 0, 1 and so on. The set-up keeps its own descriptors above those numbers.
Result<> pass_only(std::initializer_list<int> descriptors) {
  unsigned number = 0;
  for (const int descriptor : descriptors) {
    if (dup2(descriptor, static_cast<int>(number++)) < 0)
      return fail_errno("cannot pass a descriptor");
  }
  if (close_range(number, ~0U, CLOSE_RANGE_CLOEXEC) != 0)
    return fail_errno("cannot close descriptors");
  return {};
}

// With no listener, each call that it refuses gives ENOSYS.
Result<> load_filter_of(const Bundle& policy) {
  if (load_seccomp_filter(policy.filters[host_architecture()].loaded) == 0) return {};
  return fail_errno("cannot load a syscall filter");
}

Result<> enter_qemus_root(const Bundle& policy, const Landlock& landlock) {
  Protections protections;
  JobRoot root(TRY(open_mount_sources(policy, {}, "")), {}, landlock, protections, Kernel::host);
  TRY(root.create());
  TRY(root.attach_mounts());
  TRY(root.seal());
  return enter_root(root.top.get());
}

Result<> become_qemu(const Machine& machine, const Bundle& policy, const SetUp& steps) {
  const Landlock landlock = TRY(Landlock::create());
  TRY(enter_qemus_root(policy, landlock));
  TRY(steps.limit_self(true));
  TRY(drop_capabilities());
  if (!machine.is_emulated && access(kvm_device, R_OK | W_OK) != 0)
    return fail("the job's user cannot open {}; give it the mode 0666", kvm_device);
  if (!landlock.enforce()) return fail_errno("cannot enforce the Landlock rules");
  const std::vector<std::string> command = restore_command(machine);
  const auto arguments = as_argument_vector(command);
  std::array<char*, 1> no_environment{};
  TRY(load_filter_of(policy));
  execve(qemu_program, arguments.data(), no_environment.data());
  return fail_errno("cannot start {}", qemu_program);
}

Result<> become_bridge(const Bundle& policy, const GuestSetup& setup, const BridgeStart& given) {
  const Fd written = TRY(memory_file(encode_setup(setup)));
  TRY(pass_only({given.launcher, given.link, given.log, written.get()}));
  const std::vector<std::string> command{"policyc-bridge"};
  const auto arguments = as_argument_vector(command);
  std::array<char*, 1> no_environment{};
  TRY(load_filter_of(policy));
  fexecve(given.program, arguments.data(), no_environment.data());
  return fail_errno("cannot start the bridge");
}

[[noreturn]] void end_child(int log, const Result<>& failure) {
  std::ignore = write_all(log, failure.error().message + ". ");
  _exit(1);
}

}  // namespace

Result<> start_qemu(const Machine& machine, Bundle policy, const SetUp& steps, int link,
                    int snapshot, int log) {
  std::erase_if(policy.mounts, [&](const Mount& mount) {
    return !is_tree(mount) && (machine.is_emulated || mount.path != kvm_device);
  });
  constexpr int namespaces =
      CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
  const long child = syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
  if (child < 0) return fail_errno("cannot start QEMU");
  if (child > 0) return {};
  const Result<Fd> empty = memory_file();
  const Result<> passed =
      empty ? pass_only({empty->get(), log, log, link, snapshot}) : Failure(empty.error());
  end_child(log, passed ? become_qemu(machine, policy, steps) : passed);
}

Result<Fd> start_bridge(const Bundle& policy, const GuestSetup& setup, const BridgeStart& given) {
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start the bridge");
  if (child > 0) return open_process(child);
  end_child(given.log, become_bridge(policy, setup, given));
}

}  // namespace policyc::sandbox
