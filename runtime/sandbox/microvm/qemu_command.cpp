#include "runtime/sandbox/microvm/qemu_command.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>

#include "runtime/base/packet.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/linux/job_cores.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace policyc::sandbox {
namespace {

constexpr Size memory_step = mebibytes(128);
constexpr Size guest_kernel_memory = mebibytes(96);

#ifdef __x86_64__

bool processor_can_virtualise() {
  const auto has = [](unsigned leaf, unsigned bit) {
    std::array<unsigned, 4> registers{};
    auto& [a, b, c, d] = registers;
    return __get_cpuid(leaf, &a, &b, &c, &d) != 0 && (c >> bit & 1) != 0;
  };
  return has(1, 5) || has(0x80000001, 2);  // VMX or SVM
}

// An emulated guest reads the host's counter, and on a busy host it cannot measure its rate.
std::uint64_t counter_kilohertz() {
  const auto began = std::chrono::steady_clock::now();
  const std::uint64_t first = __builtin_ia32_rdtsc();
  usleep(100'000);
  const std::uint64_t ticks = __builtin_ia32_rdtsc() - first;
  const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - began;
  return ticks * 1'000'000 / static_cast<std::uint64_t>(taken.count());
}

#else

bool processor_can_virtualise() { return false; }
std::uint64_t counter_kilohertz() { return 0; }

#endif

// The guest has no device but one serial port: no network, disk or display.
// With a thread for each emulated core, QEMU 7.2 can miss the kernel's patches to its own code, and
// it crashes.
std::vector<std::string> machine_command(const Machine& machine, int link) {
  const std::string options = fmt::format(
      "-M microvm,pit=on,pic=on,rtc=on {} -m {} -smp {} -nic none -nodefaults -no-user-config "
      "-display none -no-reboot -global virtio-mmio.force-legacy=false "
      "-chardev socket,id=link,fd={} -device virtio-serial-device,max_ports=2 "
      "-device virtserialport,chardev=link,nr=1",
      machine.is_emulated ? "-accel tcg,thread=single,tb-size=96 -cpu Nehalem-v1"
                          : "-accel kvm -cpu host",
      machine.memory.bytes >> 20, machine.cores, link);
  std::vector<std::string> command{qemu_program};
  for (const std::string_view word : split(options, ' ')) command.emplace_back(word);
  return command;
}

// The guest's memory is barely more than the job's limit, so it must not refuse what is only
// reserved.
std::string kernel_line(const Machine& machine) {
  std::string line =
      "console=ttyS0 quiet panic=-1 reboot=t pci=off cryptomgr.notests "
      "sysctl.vm.overcommit_memory=1 sysctl.kernel.threads-max=100000";
  if (machine.is_emulated)
    line += fmt::format(" mitigations=off tsc=reliable tsc_early_khz={}", counter_kilohertz());
  return line;
}

// Reads until `wanted` has come.
Result<> await_from_qemu(int socket, std::string_view wanted, Duration patience) {
  std::string said;
  while (!said.contains(wanted)) {
    std::array<char, 1024> buffer{};
    const std::size_t length =
        wait_readable(socket, patience) ? TRY(read_some(socket, buffer.data(), buffer.size())) : 0;
    said.append(buffer.data(), length);
    if (length == 0 || said.contains(R"("error")") || said.contains(R"("failed")"))
      return fail("QEMU did not save the guest: {}", printable(shortened(said, 500)));
  }
  return {};
}

}  // namespace

Machine machine_for(const Limits& limits) {
  const std::uint64_t wanted =
      limits.memory.bytes + (limits.memory.bytes / 32) + guest_kernel_memory.bytes;
  return {.memory = {(wanted + memory_step.bytes - 1) / memory_step.bytes * memory_step.bytes},
          .cores = std::min(whole_cores(limits), own_cores().size()),
          .is_emulated = missing_virtualisation().has_value()};
}

std::optional<Shortfall> missing_virtualisation() {
  const bool is_able = processor_can_virtualise();
  if (is_able && path_exists(kvm_device)) return std::nullopt;
  return Shortfall{"virtualisation", is_able ? "there is no /dev/kvm" : "its processor offers none",
                   is_able ? "load the kvm module" : "use a host with hardware virtualisation",
                   "QEMU emulates the guest, which is slow and is no security boundary"};
}

Result<> check_qemu_installed() {
  if (host_architecture() != Architecture::x86_64)
    return fail("`boundary = microvm` runs only on x86_64");
  if (access(qemu_program, X_OK) == 0) return {};
  return with_remedy(fail("`boundary = microvm` needs {}", qemu_program),
                     "install the package qemu-system-x86");
}

std::vector<std::string> boot_command(const Machine& machine, const std::string& kernel,
                                      const std::string& initrd, const std::string& console) {
  std::vector<std::string> command = machine_command(machine, 0);
  command.insert(command.end(), {"-sandbox", "on", "-chardev", "socket,id=orders,fd=1", "-mon",
                                 "orders,mode=control", "-serial", "file:" + console, "-kernel",
                                 kernel, "-initrd", initrd, "-append", kernel_line(machine)});
  return command;
}

std::vector<std::string> restore_command(const Machine& machine) {
  std::vector<std::string> command = machine_command(machine, 3);
  command.insert(command.end(), {"-serial", "stdio", "-incoming", "fd:4"});
  return command;
}

// The guest is saved while it runs, so it runs again as soon as it is restored.
Result<> save_guest(int socket, int file, Duration patience) {
  TRY(send_packet(socket, R"({"execute": "qmp_capabilities"}
    {"execute": "migrate-set-parameters", "arguments": {"max-bandwidth": 100000000000}}
    {"execute": "migrate-set-capabilities", "id": "set",
     "arguments": {"capabilities": [{"capability": "events", "state": true}]}})"));
  TRY(await_from_qemu(socket, R"("set")", patience));
  TRY(send_packet(socket, R"({"execute": "getfd", "arguments": {"fdname": "file"}}
    {"execute": "migrate", "arguments": {"uri": "fd:file"}})",
                  file));
  return await_from_qemu(socket, R"("completed")", patience);
}

}  // namespace policyc::sandbox
