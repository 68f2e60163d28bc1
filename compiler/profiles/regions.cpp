// Fixes one bit at a time, highest first, until the fixed bits decide the call. For a 4-bit
// argument, `allow … if x < 6` gives
//
//   1···  default     00··  allow     010·  allow     011·  default
//
// A bit is forgotten again if both of its values lead to the same regions.
#include "compiler/profiles/regions.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "compiler/model/evaluate.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t most_regions = 1024;
constexpr std::size_t most_tests_judged = 5'000'000;

struct Bit {
  std::uint8_t position = 0;
  std::uint64_t mask = 0;
};

// Whether a condition holds throughout a region, or else the bit to fix next.
struct Verdict {
  bool holds = false;
  std::optional<Bit> open{};
};

Verdict judge_test(const ArgumentTest& test, const Region& region) {
  const std::uint64_t read = test.mask & low_bits(test.bits);
  const std::uint64_t unknown = read & ~region.mask[test.position];
  const Verdict undecided{.open = Bit{test.position, std::bit_floor(unknown)}};
  const auto holds_for = [&](std::uint64_t filling) {
    SyscallArguments arguments = region.value;
    arguments[test.position] |= filling & unknown;
    return holds({Condition::Kind::test, test}, arguments);
  };
  if (test.comparison == Comparison::equal || test.comparison == Comparison::not_equal) {
    const bool nearest = holds_for(test.value);
    return nearest == holds_for(~test.value) ? Verdict{nearest} : undecided;
  }
  const std::uint64_t smallest = test.is_signed ? 1ULL << (test.bits - 1) : 0;
  const bool at_smallest = holds_for(smallest);
  return at_smallest == holds_for(~smallest) ? Verdict{at_smallest} : undecided;
}

class Splitter {
 public:
  Splitter(const CallRules& rules, Action default_action)
      : rules_(rules), default_action_(default_action) {}

  Result<std::vector<Region>> split(Region region) {
    if (tests_judged_ > most_tests_judged) return fail("they have too many cases");
    const std::optional<Bit> bit = decide(region);
    if (!bit) return region.action == default_action_ ? std::vector<Region>{} : std::vector{region};

    region.mask[bit->position] |= bit->mask;
    std::vector<Region> regions = TRY(split(region));
    region.value[bit->position] |= bit->mask;
    const std::vector<Region> with_bit = TRY(split(region));

    const auto differs_only_in_bit = [&](Region clear, const Region& set) {
      clear.value[bit->position] |= bit->mask;
      return clear == set;
    };
    if (std::ranges::equal(regions, with_bit, differs_only_in_bit)) {
      for (Region& each : regions) each.mask[bit->position] &= ~bit->mask;
      return regions;
    }
    regions.insert(regions.end(), with_bit.begin(), with_bit.end());
    if (regions.size() > most_regions) return fail("they take over {} rules", most_regions);
    return regions;
  }

 private:
  // Sets the region's action, or gives a bit on which that still depends.
  std::optional<Bit> decide(Region& region) {
    std::optional<Bit> open;
    std::vector<Action> possible;
    region.action = default_action_;
    for (const auto& [rule, condition] : rules_) {
      const Verdict verdict = judge(*condition, region);
      if (verdict.open) {
        if (!open) open = verdict.open;
        possible.push_back(action_of(*rule));
      } else if (verdict.holds) {
        region.action = action_of(*rule);
        break;
      }
    }
    const auto agrees = [&](Action action) { return action == region.action; };
    return std::ranges::all_of(possible, agrees) ? std::nullopt : open;
  }

  Verdict judge(const Condition& condition, const Region& region) {
    ++tests_judged_;
    if (condition.kind == Condition::Kind::test) return judge_test(condition.test, region);
    if (condition.kind == Condition::Kind::negation) {
      const Verdict inner = judge(condition.operands.front(), region);
      return {!inner.holds, inner.open};
    }
    const bool decisive = condition.kind == Condition::Kind::any_of;
    Verdict whole{!decisive};
    for (const Condition& operand : condition.operands) {
      const Verdict part = judge(operand, region);
      if (!part.open && part.holds == decisive) return part;
      if (!whole.open) whole.open = part.open;
    }
    return whole;
  }

  const CallRules& rules_;
  Action default_action_;
  std::size_t tests_judged_ = 0;
};

}  // namespace

Result<std::vector<Region>> disjoint_regions(const CallRules& rules, Action default_action) {
  return Splitter(rules, default_action).split({});
}

}  // namespace policyc::compiler
