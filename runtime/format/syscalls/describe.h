// One concrete call in words, for counterexamples and reports of denials.
#pragma once

#include <string>

#include "runtime/format/bpf.h"

namespace policyc {

// "socket(domain=AF_INET, type=SOCK_STREAM|SOCK_CLOEXEC, protocol=0)". A call whose arguments have
// no names shows those up to the last that is not zero: "swapoff(arg0=0x7f00)", "sync()". An
// unknown number is called "syscall 999".
std::string describe_call(Architecture architecture, SyscallNumber number,
                          const SyscallArguments& arguments);

// The smallest sensible rule that allows the call, conditioned only on the arguments that select
// what it does: "allow socket if domain == AF_INET", "allow chroot". Empty for an unknown number,
// which no rule can allow.
std::string allowing_rule(Architecture architecture, SyscallNumber number,
                          const SyscallArguments& arguments);

}  // namespace policyc
