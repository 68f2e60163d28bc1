// The job runs in a virtual machine whose only device is a serial port.
//
//   supervisor ── launcher ── bridge ══ QEMU ══ agent ── launcher ── job
//                └──── on the host, in a sandbox ────┘  └──── in the guest ────┘
//
// The host builds the job's tree and loopback just as for `boundary = process`, and the bridge
// stands in them for the job. The guest has no disk: it mounts that tree by FUSE, and its
// connections come out on that loopback. So staging, budgets, the broker and inspection are the
// host's, and do not depend on anything that the guest says.
#include <fcntl.h>

#include <algorithm>

#include "runtime/base/libexec.h"
#include "runtime/base/random.h"
#include "runtime/format/envelope.h"
#include "runtime/sandbox/linux/launched_sandbox.h"
#include "runtime/sandbox/linux/own_kernel_tree.h"
#include "runtime/sandbox/microvm/host_programs.h"
#include "runtime/sandbox/microvm/snapshots.h"

namespace policyc::sandbox {
namespace {

constexpr std::uint64_t threads_of_qemu = 64;
constexpr std::size_t seed_bytes = 64;

struct MachineParts {
  Machine machine;
  std::string snapshot;
  std::string bridge;
  Bundle qemu_policy;
  Bundle bridge_policy;
};

Result<Bundle> read_own_policy(std::string_view file) {
  const std::string path = TRY(libexec_path(file));
  return within(path, parse_bundle(TRY(read_file(path, envelope_size_limit))));
}

class MicrovmSandbox final : public LaunchedSandbox {
 public:
  MicrovmSandbox(SandboxSpec spec, HostTerms terms, MachineParts parts)
      : LaunchedSandbox(std::move(spec), std::move(terms)), parts_(std::move(parts)) {}

  // The guest tells what the job holds there, and its folders are here. A guest that lies meets the
  // host's own limit instead.
  ResourceUsage usage() override {
    ResourceUsage used = LaunchedSandbox::usage();
    std::uint64_t in_folders = 0;
    for (const FolderUsage& folder : folder_usage().value_or(std::vector<FolderUsage>{}))
      in_folders += folder.held.size.bytes;
    const GuestUsage& told = state().in_guest;
    const Size held{told.held.bytes + in_folders};
    peak_memory_ = std::max({peak_memory_, told.peak, held});
    is_over_memory_ |= held > bundle().limits.memory;
    used.peak_memory = used.out_of_memory ? std::max(used.peak_memory, peak_memory_) : peak_memory_;
    used.is_over_memory |= is_over_memory_ || (used.out_of_memory && !used.outer_memory);
    used.memory_kills += told.kills;
    used.out_of_memory |= used.is_over_memory || told.kills > 0;
    return used;
  }

  // The job's attempts end in the guest's own network.
  [[nodiscard]] std::optional<std::uint64_t> attempts_to_leave() const override {
    return state().in_guest.attempts_to_leave;
  }

 protected:
  Result<> create_cgroup(Cgroup& cgroup, Protections& protections) const override {
    Limits limits = bundle().limits;
    limits.memory.bytes += parts_.machine.memory.bytes + qemu_overhead.bytes;
    limits.processes = threads_of_qemu + parts_.machine.cores;
    TRY(create_whole_cgroup(cgroup, limits, protections));
    if (const auto shortfall = missing_virtualisation()) return protections.do_without(*shortfall);
    protections.enforced.emplace_back("kvm");
    return {};
  }

  Result<> set_up(SetUp& steps) const override {
    const Fd snapshot = TRY(open_file(parts_.snapshot, O_RDONLY));
    const Fd bridge_program = TRY(open_file(parts_.bridge, O_PATH));
    TRY(steps.enter_namespaces(cores()));
    const Fd log = TRY(memory_file());
    const auto [link, qemus_link] = TRY(make_stream_sockets());
    TRY(start_qemu(parts_.machine, parts_.qemu_policy, steps, qemus_link.get(), snapshot.get(),
                   log.get()));

    const JobTree tree = TRY(steps.build_tree(Landlock(), Kernel::emulated));
    const GuestSetup setup{.seed = random_hex(seed_bytes),
                           .limits = bundle().limits,
                           .listeners = listeners(),
                           .places = TRY(restricted_places(tree.root.get(), tree.mount_paths)),
                           .own_mounts = TRY(own_kernel_mounts(bundle(), tree.root.get()))};
    TRY(enter_root(tree.root.get()));
    TRY(steps.give_up_rights(tree));
    const auto [ours, theirs] = TRY(make_packet_sockets());
    const Fd bridge = TRY(start_bridge(
        parts_.bridge_policy, setup, {bridge_program.get(), theirs.get(), link.get(), log.get()}));
    return steps.become_first_process({"policyc-launcher", around_kernel, "the virtual machine"},
                                      {ours.get(), log.get(), bridge.get()});
  }

 private:
  MachineParts parts_;
  Size peak_memory_;
  bool is_over_memory_ = false;
};

class MicrovmBoundary final : public Boundary {
 public:
  [[nodiscard]] Abilities abilities() const override {
    return {.unobserved = {"CPU time apart from the virtual machine's",
                           "connections to ports that nothing listens on",
                           "forks refused because of unreaped processes",
                           "whatever a guest that was taken over leaves out"}};
  }

  [[nodiscard]] std::vector<std::string> installed_files() const override {
    std::vector<std::string> files{qemu_program};
    for (const char* name :
         {"policyc-launcher", "policyc-bridge", "policyc-agent", "qemu.json", "bridge.json"})
      files.push_back(libexec_path(name).value_or(""));
    return files;
  }

  [[nodiscard]] Result<std::string> examine_host() const override {
    TRY(check_qemu_installed());
    return fmt::format("{}, with {}", qemu_program, missing_virtualisation() ? "emulation" : "KVM");
  }

  [[nodiscard]] Result<std::unique_ptr<Sandbox>> prepare(SandboxSpec spec,
                                                         HostTerms terms) const override {
    TRY(check_qemu_installed());
    if (!terms.guest) return no_guest();
    // Before a guest is booted for nothing.
    if (const auto shortfall = missing_virtualisation())
      TRY(Protections{terms.allow_degraded}.do_without(*shortfall));
    const std::string launcher = TRY(find_first_program("launcher"));
    MachineParts parts{.machine = machine_for(spec.bundle.limits),
                       .bridge = TRY(find_first_program("bridge"))};
    parts.qemu_policy = TRY(read_own_policy("qemu.json"));
    parts.bridge_policy = TRY(read_own_policy("bridge.json"));
    parts.snapshot =
        TRY(snapshot_for(parts.machine, *terms.guest, TRY(find_first_program("agent"))));
    auto sandbox =
        std::make_unique<MicrovmSandbox>(std::move(spec), std::move(terms), std::move(parts));
    TRY(sandbox->prepare(launcher));
    return sandbox;
  }
};

}  // namespace

const Boundary& microvm_boundary() {
  static const MicrovmBoundary boundary;
  return boundary;
}

}  // namespace policyc::sandbox
