#include "runtime/images/unpacker/confinement.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>

#include "runtime/base/seccomp.h"
#include "runtime/sandbox/linux/landlock.h"

namespace policyc::unpacker {
namespace {

constexpr auto allowed_calls = std::to_array<std::uint32_t>(
    {SYS_read,   SYS_write,         SYS_lseek,      SYS_close,   SYS_openat,   SYS_openat2,
     SYS_fstat,  SYS_newfstatat,    SYS_getdents64, SYS_mkdirat, SYS_unlinkat, SYS_symlinkat,
     SYS_linkat, SYS_readlinkat,    SYS_brk,        SYS_mmap,    SYS_munmap,   SYS_mremap,
     SYS_futex,  SYS_clock_gettime, SYS_exit_group});

// It is static, so it needs no other file, program or socket.
bool load_filter() {
  const auto load = [](std::size_t offset) {
    return BpfInstruction{BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)};
  };
  const auto unless_equal_skip = [](std::uint32_t value, std::uint8_t count) {
    return BpfInstruction{BPF_JMP | BPF_JEQ | BPF_K, 0, count, value};
  };
  constexpr BpfInstruction allow{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW};
  constexpr BpfInstruction deny{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM};
  constexpr std::size_t second = offsetof(seccomp_data, args) + sizeof(std::uint64_t);

  BpfProgram code{load(offsetof(seccomp_data, arch)),
                  {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, host_audit_architecture},
                  deny,
                  load(offsetof(seccomp_data, nr))};
  for (const std::uint32_t call : allowed_calls) {
    code.insert(code.end(), {unless_equal_skip(call, 1), allow});
  }
  // isatty, for the progress line.
  code.insert(code.end(), {unless_equal_skip(SYS_ioctl, 4), load(second),
                           unless_equal_skip(TCGETS, 1), allow, deny});
  // Only with no path, since Landlock does not guard a file's times.
  code.insert(code.end(),
              {unless_equal_skip(SYS_utimensat, 5), load(second), unless_equal_skip(0, 3),
               load(second + 4), unless_equal_skip(0, 1), allow, deny});
  return load_seccomp_filter(code) == 0;
}

// Root may still read a layout that belongs to someone else.
bool drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  const std::uint32_t kept = sets[0].effective & (1U << CAP_DAC_READ_SEARCH);
  sets = {{{kept, kept, 0}, {}}};
  return syscall(SYS_capset, &header, sets.data()) == 0;
}

}  // namespace

Result<> confine_unpacker(int source, bool is_folder) {
  const sandbox::Landlock landlock = TRY(sandbox::Landlock::create());
  const Fd draft = TRY(open_file(".", O_PATH | O_DIRECTORY));
  TRY(landlock.allow(draft.get(), sandbox::Grant::write, true));
  if (is_folder) TRY(landlock.allow(source, sandbox::Grant::read, true));

  rlimit memory{};
  getrlimit(RLIMIT_AS, &memory);
  memory.rlim_cur = memory.rlim_max = std::min<rlim_t>(memory.rlim_cur, mebibytes(2048).bytes);
  if (setrlimit(RLIMIT_AS, &memory) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      !drop_capabilities() || !landlock.enforce() || !load_filter()) {
    return fail_errno("cannot confine the unpacker");
  }
  return {};
}

}  // namespace policyc::unpacker
