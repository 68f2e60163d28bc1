#include "runtime/base/seccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace policyc {

static_assert(sizeof(BpfInstruction) == sizeof(sock_filter));

int load_seccomp_filter(std::span<const BpfInstruction> filter, unsigned long flags) {
  // The length has 16 bits, and the start of a longer filter must not pass for all of it.
  if (filter.size() > BPF_MAXINSNS) {
    errno = EINVAL;
    return -1;
  }
  const sock_fprog program{
      static_cast<unsigned short>(filter.size()),
      reinterpret_cast<sock_filter*>(const_cast<BpfInstruction*>(filter.data()))};
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

}  // namespace policyc
