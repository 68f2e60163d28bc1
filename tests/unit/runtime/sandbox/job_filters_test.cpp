#include "runtime/sandbox/job_filters.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>

#include "tests/unit/support.h"

namespace policyc::sandbox {
namespace {

// Gives `answer` to each of the two calls, and `otherwise` to the rest.
BpfProgram singling_out(std::pair<std::uint32_t, std::uint32_t> answers, std::uint32_t otherwise) {
  return {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_syslog, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, answers.first),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, answers.second),
      BPF_STMT(BPF_RET | BPF_K, otherwise),
  };
}

// It kills syslog, denies ptrace, and allows the rest. `answers` is never asked about those.
SyscallFilter sample_filter() {
  return {
      .loaded = singling_out({SECCOMP_RET_USER_NOTIF, SECCOMP_RET_USER_NOTIF}, SECCOMP_RET_ALLOW),
      .answers = singling_out({0, 1}, 0),
      .refusals = {{.kills = true}, {.error_number = EPERM}}};
}

std::uint32_t result_of(const BpfProgram& program, long number, SyscallArguments arguments = {}) {
  return must(run_bpf(program, native_call(number, arguments))).result;
}

TEST_CASE("the kernel kills exactly the calls of a kill rule, and no child leaves the trace") {
  const BpfProgram killing = kill_filter(sample_filter()).value_or(BpfProgram{});
  for (long number = 0; number < 500; ++number) {
    if (number == SYS_syslog || number == SYS_clone3) continue;
    CHECK(result_of(killing, number) == SECCOMP_RET_ALLOW);
  }
  CHECK(result_of(killing, SYS_syslog) == SECCOMP_RET_KILL_PROCESS);
  CHECK(result_of(killing, SYS_clone3) == (SECCOMP_RET_ERRNO | ENOSYS));
  CHECK(result_of(killing, SYS_clone, {CLONE_UNTRACED}) == (SECCOMP_RET_ERRNO | ENOSYS));
}

TEST_CASE("a job that may trace, or has no kill rule, is not traced") {
  SyscallFilter filter = sample_filter();
  filter.loaded = singling_out({SECCOMP_RET_USER_NOTIF, SECCOMP_RET_ALLOW}, SECCOMP_RET_ALLOW);
  CHECK_FALSE(kill_filter(filter).has_value());
  filter = sample_filter();
  filter.refusals[0].kills = false;
  CHECK_FALSE(kill_filter(filter).has_value());
}

TEST_CASE("the supervisor hears of each refused call, and of each filter that the job loads") {
  const SyscallFilter filter = sample_filter();
  const BpfProgram listened = listened_filter(filter, {});
  for (long number = 0; number < 500; ++number)
    CHECK(result_of(listened, number) == result_of(filter.loaded, number));
  // The kernel ignores the upper half of the first argument.
  for (const std::uint64_t upper : {std::uint64_t{0}, std::uint64_t{1} << 32}) {
    CHECK(result_of(listened, SYS_seccomp, {upper | SECCOMP_SET_MODE_FILTER}) ==
          SECCOMP_RET_USER_NOTIF);
    CHECK(result_of(listened, SYS_prctl, {upper | PR_SET_SECCOMP}) == SECCOMP_RET_USER_NOTIF);
  }
}

}  // namespace
}  // namespace policyc::sandbox
