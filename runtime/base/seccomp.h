// Putting this process under a seccomp filter.
#pragma once

#include <linux/audit.h>

#include <cstdint>
#include <span>
#include <vector>

namespace policyc {

// What a filter sees in `seccomp_data::arch` for this program's own calls.
#ifdef __aarch64__
inline constexpr std::uint32_t host_audit_architecture = AUDIT_ARCH_AARCH64;
#else
inline constexpr std::uint32_t host_audit_architecture = AUDIT_ARCH_X86_64;
#endif

// Laid out as the kernel's sock_filter, so BPF_STMT and BPF_JUMP can initialise it.
struct BpfInstruction {
  std::uint16_t code = 0;
  std::uint8_t if_true = 0;
  std::uint8_t if_false = 0;
  std::uint32_t operand = 0;
  bool operator==(const BpfInstruction&) const = default;
};
using BpfProgram = std::vector<BpfInstruction>;

// Gives what seccomp(2) gives: 0, a listener's descriptor if `flags` ask for one, or -1 with errno.
// It makes that one call and allocates nothing, so a child that shares our memory may use it.
int load_seccomp_filter(std::span<const BpfInstruction> filter, unsigned long flags = 0);

}  // namespace policyc
