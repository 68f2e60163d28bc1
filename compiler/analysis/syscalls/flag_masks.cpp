// An argument may hold one choice among several, flags, or both. A refused value keeps its choice
// and the flags that it has, and stops asking that the others be absent:
//
//   type == SOCK_DGRAM     (type & 0xf) == SOCK_DGRAM
//   mode == 0o4755         (mode & 0o4755) == 0o4755
//   prot in 4..7           (prot & PROT_EXEC) == PROT_EXEC
//
// Two kinds of refusal are meant to end when a flag is added, and are left alone: a list of what is
// allowed, such as `flags != O_RDONLY`, and the demand for a flag, such as `(flags & O_EXCL) == 0`.
#include "compiler/analysis/syscalls/flag_masks.h"

#include <algorithm>
#include <bit>
#include <map>

#include "compiler/analysis/syscalls/solver.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Kind = Condition::Kind;

// A mask of more bits than this is the whole argument in all but name, and no list of chosen flags.
constexpr int most_chosen_bits = 15;

struct Layout {
  std::uint64_t choice = 0;
  std::uint64_t flags = 0;
  // Flags that only make the call do less. A mask that names one demands it.
  std::uint64_t guards = 0;
  // The flags whose absence the value 0 stands for, if not all of them.
  std::uint64_t meaning_of_zero = 0;
  bool choice_is_incidental = false;
};

struct FamilyTraits {
  std::string_view family;
  std::string_view guards;
  std::string_view meaning_of_zero{};
};

constexpr FamilyTraits family_traits[] = {
    {"open flag", "O_EXCL O_NOFOLLOW O_CLOEXEC O_PATH"},
    {"at flag", "AT_SYMLINK_NOFOLLOW"},
    {"rename flag", "RENAME_NOREPLACE"},
    {"mapping flag", "MAP_ANONYMOUS"},
    {"mount flag", "MS_RDONLY MS_NOSUID MS_NODEV MS_NOEXEC"},
    {"protection", "", "PROT_READ PROT_WRITE PROT_EXEC"},
    {"file mode", "", "S_IRWXU S_IRWXG S_IRWXO"},
};

// An argument that holds flags under some commands, which are in the argument at `command`.
struct CommandFlags {
  std::string_view call;
  std::uint8_t command;
  std::string_view values;
  std::uint8_t position;
};

constexpr CommandFlags command_flags[] = {
    {"fcntl", 1, "F_SETFD F_SETFL F_NOTIFY F_ADD_SEALS", 2},
    {"ptrace", 0, "PTRACE_SETOPTIONS PTRACE_SEIZE", 3},
    {"prctl", 0, "PR_SET_SECUREBITS PR_SET_TAGGED_ADDR_CTRL PR_PAC_RESET_KEYS", 1},
    {"keyctl", 0, "KEYCTL_SETPERM", 2},
};

std::uint64_t union_of(Architecture architecture, std::string_view names) {
  std::uint64_t bits = 0;
  for (const std::string_view name : split(names, ' ')) {
    if (!name.empty()) bits |= constant_bits(architecture, name);
  }
  return bits;
}

Layout layout_of(NativeCall call, const SyscallArgument& argument) {
  if (argument.flag_bits == 0) return {};
  const std::uint64_t all = low_bits(argument.bits);
  const ConstantFamily* family = find_family(argument.family);
  Layout layout{.choice = all & (family != nullptr ? family->choice_bits : ~argument.flag_bits),
                .flags = argument.flag_bits};
  for (const FamilyTraits& traits : family_traits) {
    if (traits.family != argument.family) continue;
    layout.guards = union_of(call.architecture, traits.guards);
    layout.meaning_of_zero = union_of(call.architecture, traits.meaning_of_zero);
  }
  const std::string_view name = call.syscall.name;
  // Its one flag chooses between a file and a folder.
  if (name == "unlinkat") return {};
  if (name == "clone") {
    layout.choice = constant_bits(call.architecture, "CSIGNAL");
    layout.flags &= ~layout.choice;
    layout.choice_is_incidental = true;
  }
  // The other calls ignore a mode's file type, so that a job can add any.
  if (argument.family == "file mode" && !name.starts_with("mknod")) {
    layout.choice = 0;
    layout.flags = all;
  }
  return layout;
}

Condition masked_equality(ArgumentTest test, const Layout& layout) {
  const std::uint64_t escapes = test.mask & layout.flags & ~test.value;
  const bool is_whole = std::popcount(test.mask) > most_chosen_bits;
  const bool is_demand =
      (escapes & ~layout.guards) == 0 || (test.value == 0 && (test.mask & layout.choice) == 0);
  if (escapes == 0 || (is_demand && !is_whole)) return {Kind::test, test};

  // `flags == O_CREAT` is about creating, although it also spells O_RDONLY.
  const bool is_about_flags = is_whole && (test.value & layout.flags) != 0 &&
                              ((test.value & layout.choice) == 0 || layout.choice_is_incidental);
  if (is_about_flags) test.value &= ~layout.choice;
  const std::uint64_t kept = test.value | (is_about_flags ? 0 : test.mask & layout.choice);
  test.mask = kept != 0 ? kept : test.mask & layout.meaning_of_zero;
  return test.mask != 0 ? Condition{Kind::test, test} : Condition{};
}

// A range is a few blocks of values that share their upper bits, and each block is an equality.
Condition masked_range(ArgumentTest subject, std::uint64_t first, std::uint64_t last,
                       const Layout& layout) {
  constexpr std::uint64_t most_listed_choices = 16;
  const bool lists_choices = last < most_listed_choices && layout.choice != 0;
  subject.comparison = Comparison::equal;
  std::vector<Condition> blocks;
  for (std::uint64_t start = first; start <= last;) {
    std::uint64_t rest = 0;  // the bits that vary within the block
    while (!lists_choices && rest < subject.mask && (start & (rest + 1)) == 0 &&
           (start | (2 * rest) | 1) <= last) {
      rest = (2 * rest) | 1;
    }
    ArgumentTest block = subject;
    block.mask &= ~rest;
    block.value = start;
    if ((start & ~subject.mask) == 0) {
      blocks.push_back(block.mask == 0 ? Condition{} : masked_equality(block, layout));
    }
    if ((start | rest) == last) break;
    start = (start | rest) + 1;
  }
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return any_of(std::move(blocks));
}

bool is_negative(const ArgumentTest& test) {
  return test.is_signed && sign_extended(test.value, test.bits) < 0;
}

// The least value that passes, if the test is a lower bound that is not negative.
std::optional<std::uint64_t> lower_bound_of(const ArgumentTest& test) {
  if (is_negative(test)) return std::nullopt;
  if (test.comparison == Comparison::greater_or_equal) return test.value;
  if (test.comparison != Comparison::greater || test.value == UINT64_MAX) return std::nullopt;
  return test.value + 1;
}

std::optional<std::uint64_t> upper_bound_of(const ArgumentTest& test) {
  if (is_negative(test)) return std::nullopt;
  if (test.comparison == Comparison::less_or_equal) return test.value;
  if (test.comparison != Comparison::less || test.value == 0) return std::nullopt;
  return test.value - 1;
}

class Masker {
 public:
  Masker(const Condition& written, NativeCall call) {
    for (const SyscallArgument& argument : call.syscall.arguments) {
      layouts_.at(argument.position) = layout_of(call, argument);
    }
    for (const auto& [name, command, values, position] : command_flags) {
      if (name != call.syscall.name) continue;
      for (const std::string_view value : split(values, ' ')) {
        if (!mentions(written, command, constant_bits(call.architecture, value))) continue;
        layouts_.at(position).flags = ~0ULL;
      }
    }
  }

  [[nodiscard]] Condition mask(const Condition& condition, Sense sense) const {
    if (condition.kind == Kind::test) {
      return rewrite_refused_side(condition.test, sense,
                                  [this](const ArgumentTest& test) { return mask_refused(test); });
    }
    const bool is_negation = condition.kind == Kind::negation;
    std::vector<Condition> operands;
    operands.reserve(condition.operands.size());
    for (const Condition& operand : condition.operands) {
      operands.push_back(mask(operand, is_negation ? opposite(sense) : sense));
    }
    if (!is_negation) mask_ranges(condition, sense, operands);
    if (operands == condition.operands) return condition;
    if (is_negation) return negation(std::move(operands.front()));
    return condition.kind == Kind::all_of ? all_of(std::move(operands))
                                          : any_of(std::move(operands));
  }

 private:
  [[nodiscard]] Condition mask_refused(ArgumentTest test) const {
    const Layout& layout = layouts_.at(test.position);
    if ((test.mask & layout.flags) == 0) return {Kind::test, test};
    if (test.comparison == Comparison::equal) return masked_equality(test, layout);
    if (const auto last = upper_bound_of(test)) return masked_range(test, 0, *last, layout);
    // The top flag makes a signed argument negative, and so takes it below any bound.
    if (test.is_signed && lower_bound_of(test))
      test.mask &= ~(layout.flags & ~low_bits(test.bits - 1U));
    return {Kind::test, test};
  }

  // Two bounds on one argument are judged together. Either the range between them is refused, or it
  // is the list of what is allowed.
  void mask_ranges(const Condition& whole, Sense sense, std::vector<Condition>& masked) const {
    const auto refused_side = [&](std::size_t index) {
      const ArgumentTest& test = whole.operands[index].test;
      return sense == Sense::refuses ? test : opposite(test);
    };
    std::map<std::pair<std::uint8_t, std::uint64_t>, std::size_t> lower_bounds;
    std::vector<std::size_t> upper_bounds;
    for (std::size_t index = 0; index < masked.size(); ++index) {
      if (whole.operands[index].kind != Kind::test) continue;
      const ArgumentTest test = refused_side(index);
      if ((test.mask & layouts_.at(test.position).flags) == 0) continue;
      if (lower_bound_of(test)) lower_bounds.try_emplace({test.position, test.mask}, index);
      if (upper_bound_of(test)) upper_bounds.push_back(index);
    }
    const bool refuses_between = (whole.kind == Kind::all_of) == (sense == Sense::refuses);
    for (const std::size_t upper : upper_bounds) {
      const ArgumentTest bound = refused_side(upper);
      const auto found = lower_bounds.find({bound.position, bound.mask});
      if (found == lower_bounds.end()) continue;
      const std::size_t lower = found->second;
      if (!refuses_between) {
        masked[lower] = whole.operands[lower];
        masked[upper] = whole.operands[upper];
        continue;
      }
      Condition range =
          masked_range(bound, lower_bound_of(refused_side(lower)).value_or(0),
                       upper_bound_of(bound).value_or(0), layouts_.at(bound.position));
      masked[lower] = {whole.kind};
      masked[upper] = sense == Sense::refuses ? std::move(range) : negation(std::move(range));
    }
  }

  std::array<Layout, std::tuple_size_v<SyscallArguments>> layouts_{};
};

}  // namespace

Condition masked_form(const Condition& written, NativeCall call, Sense sense) {
  if (written.is_unconditional()) return written;
  return Masker(written, call).mask(written, sense);
}

Condition has_only_valid_flags(NativeCall call) {
  std::vector<Condition> tests;
  for (const SyscallArgument& argument : call.syscall.arguments) {
    const Layout layout = layout_of(call, argument);
    const std::uint64_t invalid = low_bits(argument.bits) & ~(layout.choice | layout.flags);
    if (layout.flags == 0 || invalid == 0) continue;
    tests.push_back(
        {Kind::test, {.position = argument.position, .bits = argument.bits, .mask = invalid}});
  }
  return all_of(std::move(tests));
}

}  // namespace policyc::compiler
