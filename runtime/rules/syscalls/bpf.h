// Seccomp's classic BPF: instructions, and an interpreter that behaves as the kernel does.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/base/seccomp.h"

namespace policyc {

enum class Architecture : std::uint8_t { x86_64, aarch64 };
inline constexpr std::array all_architectures{Architecture::x86_64, Architecture::aarch64};

std::string_view to_string(Architecture architecture);
std::optional<Architecture> find_architecture(std::string_view name);
Architecture host_architecture();
// The AUDIT_ARCH_* value that the kernel gives a filter.
std::uint32_t audit_value(Architecture architecture);

// One value for each architecture.
template <typename T>
struct PerArchitecture {
  T x86_64{};
  T aarch64{};
  T& operator[](Architecture which) { return which == Architecture::x86_64 ? x86_64 : aarch64; }
  const T& operator[](Architecture which) const {
    return which == Architecture::x86_64 ? x86_64 : aarch64;
  }
  bool operator==(const PerArchitecture&) const = default;
};

enum class SyscallNumber : std::uint32_t {};
using SyscallArguments = std::array<std::uint64_t, 6>;

// What a filter sees of one call.
struct SyscallData {
  std::uint32_t audit_architecture = 0;
  SyscallNumber number{};
  SyscallArguments arguments{};
  std::uint64_t instruction_pointer = 0;
};

inline constexpr std::size_t kernel_instruction_limit = 4096;

struct BpfRun {
  std::uint32_t result = 0;
  std::size_t executed = 0;
  // It used only what the kernel's per-syscall cache understands, so no argument mattered.
  bool constant = true;
};

// Fails on an instruction that seccomp forbids, or on running off the end.
Result<BpfRun> run_bpf(const BpfProgram& program, const SyscallData& call);

// The raw little-endian sock_filter array.
std::string encode_bpf(const BpfProgram& program);
Result<BpfProgram> decode_bpf(std::string_view bytes);

}  // namespace policyc
