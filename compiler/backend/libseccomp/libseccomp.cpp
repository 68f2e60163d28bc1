// libseccomp has no rule for a range of numbers, so its default action is the one for unknown
// numbers, and every known call gets rules of its own. They are added by number, because its table
// of names lacks the newest calls.
#include "compiler/backend/libseccomp/libseccomp.h"

#include <linux/filter.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "compiler/backend/libseccomp/cases.h"
#include "compiler/model/evaluate.h"
#include "runtime/base/file.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// Stating the level stops libseccomp from asking this kernel, which may not be the job's.
constexpr unsigned level_with_notification = 5;
constexpr std::uint32_t binary_tree_layout = 2;
constexpr rlim_t most_cpu_seconds = 5;

using Context = std::unique_ptr<void, decltype(&seccomp_release)>;
using ResultOf = std::uint32_t (*)(Action);

Result<> check(int status) {
  if (status >= 0) return {};
  errno = -status;
  return fail_errno("the library refused");
}

Result<Context> make_context(std::uint32_t by_default, std::uint32_t foreign_entry) {
  TRY(check(seccomp_api_set(level_with_notification)));
  Context context(seccomp_init(by_default), seccomp_release);
  if (!context) return fail("the library could not start a filter");
  TRY(check(seccomp_attr_set(context.get(), SCMP_FLTATR_ACT_BADARCH, foreign_entry)));
  return context;
}

// On some large sets of cases the library does not finish, so it works in a child with a limit.
Result<> export_in_child(const Context& context, int descriptor) {
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start a process");
  if (child == 0) {
    const rlimit limit{most_cpu_seconds, most_cpu_seconds};
    setrlimit(RLIMIT_CPU, &limit);  // fails only if the limit is lower already
    _exit(-seccomp_export_bpf(context.get(), descriptor));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child) return fail_errno("cannot wait for a process");
  if (WIFEXITED(status)) return check(-WEXITSTATUS(status));
  return fail("the library did not finish, given {} s of CPU time", most_cpu_seconds);
}

Result<BpfProgram> export_program(const Context& context) {
  const Fd file(memfd_create("filter", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  TRY(export_in_child(context, file.get()));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  std::string bytes(size < 0 ? 0 : static_cast<std::size_t>(size), '\0');
  if (pread(file.get(), bytes.data(), bytes.size(), 0) != size) {
    return fail_errno("cannot read the filter back");
  }
  return decode_bpf(bytes);
}

// libseccomp 2.5.4 merges tests that look alike, and then may skip loading the argument for one of
// them, so that it judges another argument instead. No two tests look alike if each case returns a
// value of its own, so these stand in for the results until the filter is built.
class StandIns {
 public:
  Result<std::uint32_t> add(std::uint32_t result) {
    if (results_.size() >= kernel_instruction_limit) return fail("there are too many cases");
    results_.push_back(result);
    return SCMP_ACT_TRACE(static_cast<std::uint32_t>(results_.size() - 1));
  }

  [[nodiscard]] BpfProgram replaced_in(BpfProgram program) const {
    for (BpfInstruction& instruction : program) {
      const std::uint32_t which = instruction.operand - SCMP_ACT_TRACE(0);
      if (instruction.code == (BPF_RET | BPF_K) && which < results_.size()) {
        instruction.operand = results_[which];
      }
    }
    return program;
  }

 private:
  std::vector<std::uint32_t> results_;
};

Result<> add_cases(const Context& context, SyscallNumber number, const CallRules& rules,
                   const CaseResults& results, StandIns& stand_ins) {
  for (const MaskedCase& part : TRY(disjoint_cases(rules, results))) {
    std::vector<scmp_arg_cmp> tests;
    for (unsigned position = 0; position < part.masks.size(); ++position) {
      if (part.masks[position] == 0) continue;
      tests.push_back({position, SCMP_CMP_MASKED_EQ, part.masks[position], part.values[position]});
    }
    const std::uint32_t result = tests.empty() ? part.result : TRY(stand_ins.add(part.result));
    TRY(check(seccomp_rule_add_exact_array(context.get(), result, static_cast<int>(number),
                                           static_cast<unsigned>(tests.size()), tests.data())));
  }
  return {};
}

// Uses the numbers of `architecture`, but checks for the architecture of this machine.
Result<BpfProgram> build_by_number(const SyscallRules& rules, Architecture architecture,
                                   const CaseResults& results, std::uint32_t foreign_entry) {
  const Context context = TRY(make_context(results.omitted, foreign_entry));
  TRY(check(seccomp_attr_set(context.get(), SCMP_FLTATR_CTL_OPTIMIZE, binary_tree_layout)));
  StandIns stand_ins;
  auto by_call = rules_by_call(rules, architecture);
  for (const Syscall& call : all_syscalls(architecture)) {
    TRY(within(fmt::format("`{}`", call.name),
               add_cases(context, call.number, by_call[call.number], results, stand_ins)));
  }
  return stand_ins.replaced_in(TRY(export_program(context)));
}

// Kills foreign entries, and runs off its end for all other calls.
Result<BpfProgram> build_entry_check(Architecture architecture) {
  const Context context = TRY(make_context(SCMP_ACT_ALLOW, SCMP_ACT_KILL_PROCESS));
  TRY(check(seccomp_arch_remove(context.get(), SCMP_ARCH_NATIVE)));
  TRY(check(seccomp_arch_add(context.get(), audit_value(architecture))));
  BpfProgram program = TRY(export_program(context));
  auto following = static_cast<std::uint32_t>(program.size());
  for (BpfInstruction& instruction : program) {
    --following;
    if (instruction.code == (BPF_RET | BPF_K) && instruction.operand == SCMP_ACT_ALLOW) {
      instruction = {.code = BPF_JMP | BPF_JA, .operand = following};
    }
  }
  return program;
}

// libseccomp takes bare numbers only for this machine's architecture. So the other one's filter is
// built as if it were native, given the right constant to check, and put behind a true entry check.
Result<BpfProgram> build_for_other_machine(const SyscallRules& rules, Architecture architecture,
                                           const CaseResults& results) {
  BpfProgram body = TRY(build_by_number(rules, architecture, results, results.omitted));
  if (body.size() < 2 || body[1].operand != audit_value(host_architecture())) {
    return fail("the library's filter does not start with a check of the architecture");
  }
  body[1].operand = audit_value(architecture);
  BpfProgram program = TRY(build_entry_check(architecture));
  program.insert(program.end(), body.begin(), body.end());
  return program;
}

Result<BpfProgram> build(const SyscallRules& rules, Architecture architecture, ResultOf result_of) {
  const CaseResults results{
      .of_rule = [&](const SyscallRule& rule) { return result_of(action_of(rule)); },
      .by_default = result_of(rules.default_action.value),
      .omitted = result_of({Effect::deny, ENOSYS})};
  const std::string context =
      fmt::format("libseccomp cannot express the filter for {}", to_string(architecture));
  BpfProgram program =
      TRY(within(context, architecture == host_architecture()
                              ? build_by_number(rules, architecture, results, SCMP_ACT_KILL_PROCESS)
                              : build_for_other_machine(rules, architecture, results)));
  if (program.size() > kernel_instruction_limit) {
    return fail("{}: it needs {} instructions, and the kernel takes at most {}", context,
                program.size(), kernel_instruction_limit);
  }
  return program;
}

std::uint32_t own_result(Action action) {
  if (action.effect == Effect::deny) return SCMP_ACT_ERRNO(action.error_number);
  if (action.effect == Effect::kill) return SCMP_ACT_KILL_PROCESS;
  return action.effect == Effect::log ? SCMP_ACT_LOG : SCMP_ACT_ALLOW;
}

std::uint32_t supervised_result(Action action) {
  return lets_through(action.effect) ? own_result(action) : SCMP_ACT_NOTIFY;
}

}  // namespace

Result<BpfProgram> generate_libseccomp_filter(const SyscallRules& rules,
                                              Architecture architecture) {
  return build(rules, architecture, own_result);
}

Result<BpfProgram> generate_supervised_libseccomp_filter(const SyscallRules& rules,
                                                         Architecture architecture) {
  return build(rules, architecture, supervised_result);
}

}  // namespace policyc::compiler
