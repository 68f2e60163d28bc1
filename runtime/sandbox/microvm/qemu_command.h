// All that is particular to QEMU: its command line, and how it is told to save a guest. Another
// monitor would need another file like this one, and a policy of its own.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/limits.h"
#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

inline constexpr const char* qemu_program = "/usr/bin/qemu-system-x86_64";
inline constexpr const char* kvm_device = "/dev/kvm";
// What QEMU and the bridge take on the host, beside the guest's memory.
inline constexpr Size qemu_overhead = mebibytes(256);

struct Machine {
  Size memory;
  std::size_t cores = 1;
  bool is_emulated = false;
};

// With room for the guest's kernel. Sizes come in steps, since each has a snapshot of its own.
Machine machine_for(const Limits& limits);
// Why this host can only emulate, if it can only do that.
std::optional<Shortfall> missing_virtualisation();
Result<> check_qemu_installed();

// Descriptor 0 is a socket for the guest's serial port, and 1 is one for `save_guest`. The guest's
// console goes to the file `console`.
std::vector<std::string> boot_command(const Machine& machine, const std::string& kernel,
                                      const std::string& initrd, const std::string& console);
// Descriptors 0 and 1 are the guest's console, 3 is its serial port, and 4 is the saved guest.
std::vector<std::string> restore_command(const Machine& machine);

Result<> save_guest(int socket, int file, Duration patience);

}  // namespace policyc::sandbox
