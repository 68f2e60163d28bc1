#include "compiler/profiles/library_order.h"

#include <linux/filter.h>
#include <seccomp.h>
#include <sys/mman.h>

#include <cstddef>
#include <memory>

#include "compiler/analysis/syscalls/solver.h"
#include "runtime/base/file.h"

namespace policyc::compiler {
namespace {

// Arguments are tested alike for every call, and on both architectures.
constexpr int any_call = SCMP_SYS(read);
constexpr std::size_t most_paths = 4096;

scmp_arg_cmp library_test(const ArgumentTest& test) {
  constexpr scmp_compare operators[] = {SCMP_CMP_EQ, SCMP_CMP_NE, SCMP_CMP_LT,
                                        SCMP_CMP_LE, SCMP_CMP_GT, SCMP_CMP_GE};
  if (test.mask != ~0ULL) return {test.position, SCMP_CMP_MASKED_EQ, test.mask, test.value};
  return {test.position, operators[static_cast<std::size_t>(test.comparison)], test.value, 0};
}

Result<BpfProgram> build_filter(const std::vector<LibraryRule>& rules, std::uint32_t default_code) {
  const std::unique_ptr<void, void (*)(void*)> filter(seccomp_init(default_code), seccomp_release);
  if (!filter) return fail("libseccomp refuses the default action");
  for (const LibraryRule& rule : rules) {
    std::vector<scmp_arg_cmp> tests;
    tests.reserve(rule.tests.size());
    for (const ArgumentTest& test : rule.tests) tests.push_back(library_test(test));
    if (seccomp_rule_add_array(filter.get(), rule.code, any_call,
                               static_cast<unsigned>(tests.size()), tests.data()) != 0) {
      return fail("libseccomp refuses them, so runc would not start");
    }
  }
  const Fd memory(memfd_create("filter", MFD_CLOEXEC));
  if (!memory) return fail_errno("cannot hold libseccomp's filter");
  if (seccomp_export_bpf(filter.get(), memory.get()) != 0)
    return fail("libseccomp builds no filter");
  return decode_bpf(TRY(read_file(descriptor_path(memory.get()), mebibytes(1))));
}

// Where a path has got to. The accumulator holds a masked word of seccomp_data.
struct Walk {
  std::size_t next = 0;
  std::uint32_t offset = 0;
  std::uint32_t mask = 0;
  std::vector<Condition> taken{};
};

Condition jump_condition(const Walk& walk, Comparison comparison, std::uint32_t operand) {
  if (walk.offset < offsetof(seccomp_data, args)) {
    const std::uint32_t word = walk.offset == 0 ? any_call : seccomp_arch_native();
    const bool is_taken = word == operand ? comparison != Comparison::greater
                                          : word > operand && comparison != Comparison::equal;
    return is_taken ? all_of({}) : any_of({});
  }
  const std::size_t place = walk.offset - offsetof(seccomp_data, args);
  const std::size_t shift = place % 8 * 8;
  return {Condition::Kind::test,
          {.position = static_cast<std::uint8_t>(place / 8),
           .mask = std::uint64_t{walk.mask} << shift,
           .comparison = comparison,
           .value = std::uint64_t{operand} << shift}};
}

void branch(const Walk& walk, BpfInstruction jump, Comparison comparison,
            std::vector<Walk>& pending) {
  const auto follow = [&](Condition condition, std::size_t distance) {
    if (condition == any_of({})) return;
    Walk& onward = pending.emplace_back(walk);
    onward.next += distance;
    onward.taken.push_back(std::move(condition));
  };
  const Condition condition = jump_condition(walk, comparison, jump.operand);
  follow(condition, jump.if_true);
  follow(negation(condition), jump.if_false);
}

Result<std::vector<FilterPath>> paths_through(const BpfProgram& program) {
  std::vector<FilterPath> paths;
  for (std::vector<Walk> pending(1); !pending.empty();) {
    if (paths.size() > most_paths) return fail("libseccomp's filter for them is too intricate");
    Walk walk = std::move(pending.back());
    pending.pop_back();
    if (walk.next >= program.size()) return fail("libseccomp's filter for them is broken");
    const BpfInstruction instruction = program[walk.next++];
    switch (instruction.code) {
      case BPF_LD | BPF_W | BPF_ABS:
        pending.push_back({walk.next, instruction.operand, ~0U, std::move(walk.taken)});
        break;
      case BPF_ALU | BPF_AND:
        walk.mask &= instruction.operand;
        pending.push_back(std::move(walk));
        break;
      case BPF_JMP | BPF_JA:
        walk.next += instruction.operand;
        pending.push_back(std::move(walk));
        break;
      case BPF_JMP | BPF_JEQ:
        branch(walk, instruction, Comparison::equal, pending);
        break;
      case BPF_JMP | BPF_JGT:
        branch(walk, instruction, Comparison::greater, pending);
        break;
      case BPF_JMP | BPF_JGE:
        branch(walk, instruction, Comparison::greater_or_equal, pending);
        break;
      case BPF_RET:
        paths.push_back({all_of(std::move(walk.taken)), instruction.operand});
        break;
      default:
        return fail("libseccomp's filter for them has an unexpected instruction");
    }
  }
  return paths;
}

}  // namespace

Result<std::vector<FilterPath>> libseccomp_paths(const std::vector<LibraryRule>& rules,
                                                 std::uint32_t default_code) {
  return paths_through(TRY(build_filter(rules, default_code)));
}

bool libseccomp_knows(const std::string& name) {
  return seccomp_syscall_resolve_name(name.c_str()) != __NR_SCMP_ERROR;
}

}  // namespace policyc::compiler
