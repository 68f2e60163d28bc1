// One concrete call in words, for counterexamples and reports of denials.
#pragma once

#include <string>

#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc {

// One argument of a call: "SOCK_STREAM|SOCK_CLOEXEC", "0o644", "-1", "null".
std::string describe_argument(Architecture architecture, const SyscallArgument& argument,
                              const SyscallArguments& arguments);

// "socket(domain=AF_INET, type=SOCK_STREAM|SOCK_CLOEXEC, protocol=0)". An argument that goes by its
// position, such as prctl's `arg1`, is left out if it is zero. An unknown number is called
// "syscall 999".
std::string describe_call(Architecture architecture, SyscallNumber number,
                          const SyscallArguments& arguments);

// The smallest sensible rule that allows the call, conditioned only on the arguments that select
// what it does: "allow ioctl if request == TCGETS", "allow chroot". Empty for an unknown number,
// which no rule can allow, and for a packet, raw, SCTP or MPTCP socket, which nobody should allow
// merely because a program tried one.
std::string allowing_rule(Architecture architecture, SyscallNumber number,
                          const SyscallArguments& arguments);

}  // namespace policyc
