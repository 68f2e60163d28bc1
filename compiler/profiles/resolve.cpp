// runc hands libseccomp the entries in order, with these results for one call:
//
//   1. an entry whose action is the default is skipped;
//   2. an entry that tests one argument twice becomes one rule for each test;
//   3. the first rule without tests beats all others, earlier or later;
//   4. where rules with tests overlap, the layout of libseccomp's filter decides.
//
// For the last, libseccomp is asked who wins each overlap, the loser gets `and not (winner)`, and
// the outcome is proved equal to libseccomp's filter.
#include "compiler/profiles/resolve.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/evaluate.h"
#include "compiler/profiles/library_order.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t most_conditional_rules = 2048;
constexpr std::size_t most_overlapping_rules = 32;

struct Candidate {
  const ProfileEntry* entry;
  Alternative alternative;

  [[nodiscard]] std::uint32_t code() const { return entry->action.code; }
};
using Candidates = std::vector<Candidate>;
using PathsByCode = std::map<std::uint32_t, std::vector<Condition>>;

Condition condition_of(const Tests& tests) {
  std::vector<Condition> parts;
  for (const ArgumentTest& test : tests) parts.push_back({Condition::Kind::test, test});
  return all_of(std::move(parts));
}

Condition condition_of(const Alternative& alternative) {
  std::vector<Condition> parts{condition_of(alternative.tests)};
  for (const Tests& winner : alternative.unless) parts.push_back(negation(condition_of(winner)));
  return all_of(std::move(parts));
}

template <typename Chosen>
Condition any_candidate(const Candidates& candidates, Chosen chosen) {
  std::vector<Condition> parts;
  for (const Candidate& each : candidates) {
    if (chosen(each.code())) parts.push_back(condition_of(each.alternative));
  }
  return any_of(std::move(parts));
}

std::set<std::uint32_t> codes_of(const Candidates& candidates) {
  std::set<std::uint32_t> codes;
  for (const Candidate& each : candidates) codes.insert(each.code());
  return codes;
}

bool is_equality(const ArgumentTest& test) { return test.comparison == Comparison::equal; }

bool plainly_exclusive(const Tests& left, const Tests& right) {
  for (const ArgumentTest& one : left) {
    for (const ArgumentTest& other : right) {
      if (one.position == other.position && is_equality(one) && is_equality(other) &&
          ((one.value ^ other.value) & one.mask & other.mask) != 0) {
        return true;
      }
    }
  }
  return false;
}

// Those that may overlap one with another action. This spares the solver long lists of `==`.
Candidates contested(const Candidates& candidates) {
  std::map<std::uint32_t, std::vector<const Tests*>> by_code;
  for (const Candidate& each : candidates) by_code[each.code()].push_back(&each.alternative.tests);
  Candidates kept;
  for (const Candidate& each : candidates) {
    const auto may_overlap = [&](const Tests* rival) {
      return !plainly_exclusive(each.alternative.tests, *rival);
    };
    const auto has_rival = [&](const auto& group) {
      return group.first != each.code() && std::ranges::any_of(group.second, may_overlap);
    };
    if (std::ranges::any_of(by_code, has_rival)) kept.push_back(each);
  }
  return kept;
}

std::vector<Tests> rules_of_entry(const ProfileEntry& entry, Warnings& warnings) {
  std::set<std::uint8_t> positions;
  for (const ArgumentTest& test : entry.tests) positions.insert(test.position);
  std::vector<Tests> rules;
  if (positions.size() == entry.tests.size()) {
    rules.push_back(entry.tests);
  } else {
    warnings.push_back(fmt::format(
        "syscalls[{}] tests one argument twice; as in runc, any one of its tests is enough",
        entry.index));
    for (const ArgumentTest& test : entry.tests) rules.push_back({test});
  }
  for (Tests& tests : rules) {
    std::erase_if(tests, [](const ArgumentTest& test) { return test.mask == 0; });
    std::ranges::sort(tests, {}, &ArgumentTest::position);
  }
  return rules;
}

bool asks_order(const ArgumentTest& test) {
  return test.comparison != Comparison::equal && test.comparison != Comparison::not_equal;
}

// Can the test be written with the argument's name?
bool fits(const ArgumentTest& test, const SyscallArgument* argument) {
  if (argument == nullptr) return false;
  const bool is_ordered = asks_order(test);
  if (argument->is_pointer) return !is_ordered && test.mask == ~0ULL && test.value == 0;
  if (!is_ordered || !argument->is_signed) return true;
  return test.value <= low_bits(argument->bits - 1U) &&
         (test.comparison != Comparison::less || test.value != 0);
}

class CallResolver {
 public:
  CallResolver(const Syscall& call, ProfileAction default_action, Solver& solver,
               Warnings& warnings)
      : call_(call), default_(default_action), solver_(solver), warnings_(warnings) {}

  Result<std::vector<ResolvedRule>> resolve(Candidates candidates) {
    shorten_wide_values(candidates);
    choose_names(candidates);
    const bool is_contradictory = TRY(overlap(candidates));
    const std::string entries = entries_of(contested(candidates));
    std::erase_if(candidates, [&](const Candidate& each) { return each.code() == default_.code; });

    std::string_view outcome = "those with the default action are ignored";
    const auto plain = std::ranges::find_if(
        candidates, [](const Candidate& each) { return each.alternative.tests.empty(); });
    if (plain != candidates.end()) {
      outcome = "the first that has no `args` and differs from the default decides";
      candidates = Candidates{*plain};
    } else if (is_contradictory && TRY(overlap(candidates))) {
      outcome = "the order of libseccomp's tests decides";
      TRY(within(fmt::format("{} contradict each other", entries), follow_libseccomp(candidates)));
    } else if (candidates.size() > 1) {
      warn_if_miscompiled(candidates);
    }
    if (is_contradictory) {
      warnings_.push_back(fmt::format("{} contradict each other on `{}`; as in runc, {}", entries,
                                      call_.name, outcome));
    }
    return rules_of(candidates);
  }

 private:
  static std::string entries_of(const Candidates& candidates) {
    std::vector<std::string> indexes;
    for (const Candidate& each : candidates) indexes.push_back(std::to_string(each.entry->index));
    indexes.erase(std::unique(indexes.begin(), indexes.end()), indexes.end());
    return fmt::format("syscalls[{}]", shortened(join(indexes, ", "), 60));
  }

  // A profile spells a negative number in all 64 bits. Any other value that is wider than its
  // argument stays, and so is above all that the argument can be.
  void shorten_wide_values(Candidates& candidates) {
    std::set<std::string_view> warned;
    for (Candidate& each : candidates) {
      for (ArgumentTest& test : each.alternative.tests) {
        const SyscallArgument* argument = argument_at(call_, test.position);
        if (argument == nullptr || test.value <= low_bits(argument->bits)) continue;
        if (warned.insert(argument->name).second) {
          warnings_.push_back(fmt::format(
              "syscalls[{}] compares `{}` of `{}` with {:#x}; the policy judges the {} bits that "
              "the "
              "kernel reads",
              each.entry->index, argument->name, call_.name, test.value, argument->bits));
        }
        if (static_cast<std::uint64_t>(sign_extended(test.value, argument->bits)) == test.value) {
          test.value &= low_bits(argument->bits);
        }
      }
    }
  }

  // An argument keeps its name only if every test of it can be written with that.
  void choose_names(const Candidates& candidates) {
    for (const Candidate& each : candidates) {
      for (const ArgumentTest& test : each.alternative.tests) {
        raw_[test.position] |= !fits(test, argument_at(call_, test.position));
      }
    }
    std::vector<Condition> unread_bits_clear;
    for (const SyscallArgument& argument : call_.arguments) {
      if (argument.bits == 64) continue;
      unread_bits_clear.push_back({Condition::Kind::test,
                                   {.position = argument.position,
                                    .comparison = Comparison::less_or_equal,
                                    .value = low_bits(argument.bits)}});
    }
    within_widths_ = all_of(std::move(unread_bits_clear));
  }

  Result<Witness> find(Condition one, Condition other) {
    const Condition both = all_of({std::move(one), std::move(other)});
    if (both == any_of({})) return std::nullopt;
    return solver_.find_arguments(all_of({within_widths_, both}));
  }

  // Do rules with different actions match the same arguments?
  Result<bool> overlap(const Candidates& all) {
    const Candidates candidates = contested(all);
    for (const std::uint32_t code : codes_of(candidates)) {
      if (TRY(find(any_candidate(candidates, [&](std::uint32_t other) { return other == code; }),
                   any_candidate(candidates, [&](std::uint32_t other) { return other > code; })))) {
        return true;
      }
    }
    return false;
  }

  Result<PathsByCode> ask_libseccomp(const Candidates& candidates) const {
    if (candidates.size() > most_overlapping_rules) {
      return fail("that can be resolved among at most {} rules", most_overlapping_rules);
    }
    std::vector<LibraryRule> rules;
    for (const Candidate& each : candidates) rules.push_back({each.code(), each.alternative.tests});
    PathsByCode paths;
    for (FilterPath& path : TRY(libseccomp_paths(rules, default_.code))) {
      paths[path.code].push_back(std::move(path.condition));
    }
    return paths;
  }

  Result<bool> agree(const Candidates& candidates, PathsByCode& paths) {
    for (const std::uint32_t code : codes_of(candidates)) {
      const Condition ours =
          any_candidate(candidates, [&](std::uint32_t other) { return other == code; });
      const Condition theirs = any_of(paths[code]);
      if (TRY(find(ours, negation(theirs))) || TRY(find(theirs, negation(ours)))) return false;
    }
    return true;
  }

  Result<> follow_libseccomp(Candidates& candidates) {
    PathsByCode paths = TRY(ask_libseccomp(candidates));
    for (Candidate& loser : candidates) {
      const Condition decides = any_of(paths[loser.code()]);
      for (const Candidate& rival : candidates) {
        if (rival.code() == loser.code()) continue;
        const Tests& tests = rival.alternative.tests;
        const Condition both = all_of({condition_of(loser.alternative.tests), condition_of(tests)});
        if (TRY(find(both, {})) && !TRY(find(both, decides))) {
          loser.alternative.unless.push_back(tests);
        }
      }
    }
    if (TRY(agree(candidates, paths))) return {};
    return fail("libseccomp's filter follows no order of them; make their `args` exclusive");
  }

  // libseccomp 2.5.4 gets some rules wrong even though they do not overlap, such as `<` on two
  // arguments beside another rule. Their meaning is clear, so not being able to tell is no error.
  void warn_if_miscompiled(const Candidates& candidates) {
    auto paths = ask_libseccomp(candidates);
    if (!paths || agree(candidates, *paths).value_or(true)) return;
    warnings_.push_back(fmt::format(
        "libseccomp builds a wrong filter from the rules for `{}`; the policy follows the profile",
        call_.name));
  }

  // At the kernel's widths, without the tests that then always hold. None if one never does.
  [[nodiscard]] std::optional<Tests> narrowed(const Tests& tests) const {
    Tests kept;
    for (ArgumentTest test : tests) {
      if (const SyscallArgument* argument = argument_at(call_, test.position)) {
        const std::uint64_t read = low_bits(argument->bits);
        if (test.value > read || (test.mask & read) == 0) {
          if (holds({Condition::Kind::test, test}, {})) continue;
          return std::nullopt;
        }
        test.bits = argument->bits;
        test.mask &= read;
      }
      kept.push_back(test);
    }
    return kept;
  }

  // A job chooses what is in a register that the call does not read, so no refusal rests on one.
  void ignore_unread_arguments(Alternative& refused, std::size_t index) {
    const auto is_unread = [&](const ArgumentTest& test) {
      return argument_at(call_, test.position) == nullptr;
    };
    const auto has_unread = [&](const Tests& tests) {
      return std::ranges::any_of(tests, is_unread);
    };
    if (std::erase_if(refused.tests, is_unread) + std::erase_if(refused.unless, has_unread) == 0) {
      return;
    }
    warnings_.push_back(fmt::format(
        "syscalls[{}] depends on an argument that `{}` does not have; the policy refuses the call "
        "whatever is there",
        index, call_.name));
  }

  // None if no call matches it.
  Result<std::optional<Alternative>> narrowed(const Candidate& candidate) {
    const auto tests = narrowed(candidate.alternative.tests);
    if (!tests) return std::nullopt;
    Alternative narrow{*tests};
    for (const Tests& winner : candidate.alternative.unless) {
      if (const auto kept = narrowed(winner)) narrow.unless.push_back(*kept);
    }
    const bool plainly_matches =
        narrow.unless.empty() && std::ranges::all_of(narrow.tests, is_equality);
    if (!plainly_matches && !TRY(solver_.find_arguments(condition_of(narrow)))) return std::nullopt;
    if (!lets_through(candidate.entry->action.action.effect)) {
      ignore_unread_arguments(narrow, candidate.entry->index);
    }
    return narrow;
  }

  Result<std::vector<ResolvedRule>> rules_of(const Candidates& candidates) {
    std::vector<ResolvedRule> rules;
    for (const Candidate& candidate : candidates) {
      const ProfileEntry* entry = candidate.entry;
      const Action action = entry->action.action;
      if (action == default_.action) continue;
      if (action.effect == Effect::log) {
        return fail("syscalls[{}].action: a policy has SCMP_ACT_LOG only as its default",
                    entry->index);
      }
      auto narrow = TRY(narrowed(candidate));
      if (!narrow) continue;

      auto rule = std::ranges::find(rules, action, &ResolvedRule::action);
      if (rule == rules.end())
        rule = rules.insert(rule, {.call = &call_, .action = action, .raw = raw_});
      rule->alternatives.push_back(std::move(*narrow));
      const std::string comment = shortened(entry->comment, 400);
      if (!comment.empty() && std::ranges::count(rule->comments, comment) == 0) {
        rule->comments.push_back(comment);
      }
    }
    const auto always_holds = [](const Alternative& alternative) {
      return alternative.tests.empty() && alternative.unless.empty();
    };
    for (ResolvedRule& rule : rules) {
      if (std::ranges::any_of(rule.alternatives, always_holds)) rule.alternatives.clear();
    }
    return rules;
  }

  const Syscall& call_;
  ProfileAction default_;
  Solver& solver_;
  Warnings& warnings_;
  std::array<bool, 6> raw_{};
  Condition within_widths_;
};

struct Sorted {
  std::map<std::string_view, Candidates> by_call;
  std::set<std::string> absent;
};

Result<Sorted> sort_by_call(const Profile& profile, Architecture architecture, Warnings& warnings) {
  Sorted sorted;
  std::size_t conditional = 0;
  for (const ProfileEntry& entry : profile.entries) {
    const std::vector<Tests> rules = rules_of_entry(entry, warnings);
    for (const std::string& name : entry.names) {
      const Syscall* call = find_syscall(architecture, name);
      if (call == nullptr) {
        sorted.absent.insert(name);
        continue;
      }
      conditional += entry.tests.empty() ? 0 : rules.size();
      if (conditional > most_conditional_rules) {
        return fail("the profile has more than {} rules with `args`", most_conditional_rules);
      }
      for (const Tests& tests : rules) sorted.by_call[call->name].push_back({&entry, {tests}});
    }
  }
  return sorted;
}

}  // namespace

Condition ResolvedRule::condition() const {
  if (masked) return *masked;
  if (alternatives.empty()) return {};
  std::vector<Condition> parts;
  parts.reserve(alternatives.size());
  for (const Alternative& alternative : alternatives) parts.push_back(condition_of(alternative));
  return any_of(std::move(parts));
}

Result<ResolvedProfile> resolve_profile(const Profile& profile, Architecture architecture,
                                        Warnings& warnings) {
  Sorted sorted = TRY(sort_by_call(profile, architecture, warnings));
  ResolvedProfile resolved{profile.default_action.action};
  Solver solver;
  for (auto& [name, candidates] : sorted.by_call) {
    CallResolver resolver(*find_syscall(architecture, name), profile.default_action, solver,
                          warnings);
    for (ResolvedRule& rule :
         TRY(within(fmt::format("`{}`", name), resolver.resolve(std::move(candidates))))) {
      resolved.rules.push_back(std::move(rule));
    }
  }
  std::vector<std::string> unknown;
  for (const std::string& name : sorted.absent) {
    resolved.absent_calls.push_back(shortened(name, 60));
    if (name.contains('\0') || !libseccomp_knows(name)) {
      unknown.push_back(fmt::format("`{}`", resolved.absent_calls.back()));
    }
  }
  if (!unknown.empty()) {
    warnings.push_back("as in runc, names of no known syscall are ignored: " +
                       shortened(join(unknown, ", "), 400));
  }
  return resolved;
}

}  // namespace policyc::compiler
