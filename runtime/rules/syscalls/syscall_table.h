// The syscalls of each architecture, with their arguments and the constants that fit them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/rules/syscalls/bpf.h"

namespace policyc {

struct SyscallArgument {
  std::string_view name;  // as in the manual page
  std::uint8_t position = 0;
  std::uint8_t bits = 64;  // how many the kernel reads: 16, 32 or 64
  bool is_signed = false;
  bool is_pointer = false;
  std::string_view family{};    // of the constants that fit, such as "address family"; may be empty
  std::uint64_t flag_bits = 0;  // those that a job can add to a value, and still make the call
  bool width_varies = false;    // some commands read only the low 32 of its 64 bits
};

struct Syscall {
  std::string_view name;
  SyscallNumber number{};
  std::span<const SyscallArgument> arguments{};  // all that the kernel reads
};

struct SyscallConstant {
  std::string_view name;
  std::string_view family;
  PerArchitecture<std::optional<std::int64_t>> value;  // none where an architecture lacks it
};

struct ConstantFamily {
  std::string_view name;
  // These bits hold one choice among several, as in SOCK_STREAM|SOCK_CLOEXEC.
  std::uint64_t choice_bits = 0;
  std::uint64_t flag_bits = 0;
};

// Sorted by number.
std::span<const Syscall> all_syscalls(Architecture architecture);
const Syscall* find_syscall(Architecture architecture, std::string_view name);
const Syscall* find_syscall(Architecture architecture, SyscallNumber number);
// Null if the kernel reads no argument there.
const SyscallArgument* argument_at(const Syscall& call, std::size_t position);

std::span<const SyscallConstant> all_constants();
const SyscallConstant* find_constant(std::string_view name);
// The bits of a constant that the project's own code names, which the architecture must have.
std::uint64_t constant_bits(Architecture architecture, std::string_view name);
const ConstantFamily* find_family(std::string_view name);

// The mask of an argument's low `bits` bits.
constexpr std::uint64_t low_bits(unsigned bits) { return bits >= 64 ? ~0ULL : (1ULL << bits) - 1; }
// The low `bits` bits, read as two's complement.
constexpr std::int64_t sign_extended(std::uint64_t value, unsigned bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

struct ErrorName {
  std::string_view name;
  std::uint32_t number = 0;
};

std::span<const ErrorName> all_error_names();
std::optional<std::uint32_t> find_error_number(std::string_view name);
// "EPERM", or empty for a number without a name.
std::string_view error_name(std::uint32_t number);

}  // namespace policyc
