#include <algorithm>

#include "compiler/analysis/pattern_automaton.h"
#include "compiler/analysis/pattern_search.h"
#include "runtime/rules/patterns/pattern.h"
#include "tests/unit/compiler/review/comparing.h"

namespace policyc::compiler {
namespace {

bool any_matches(const Patterns& patterns, const std::string& path) {
  return std::ranges::any_of(patterns, [&](auto& one) { return pattern_matches(one, path); });
}

Patterns random_patterns(Dice& dice, std::size_t most, const Words& segments) {
  Patterns set(1 + dice.below(most));
  for (std::string& pattern : set) {
    for (std::size_t count = 1 + dice.below(3); count > 0; --count) {
      pattern += "/" + dice.pick(segments);
    }
  }
  return set;
}

Patterns varied_patterns(Dice& dice, std::size_t most) {
  return random_patterns(dice, most,
                         {"a", "b", "x", "ab", "*", "*", "**", "**", "**", "a*", "*a", "*b*", "a*b",
                          "*a*b*", ".*", "*.", "*.a"});
}

std::optional<FoundPath> plain_search(const std::vector<Patterns>& inside,
                                      const Patterns& outside) {
  std::size_t budget = pattern_work_limit;
  return search_automaton(inside, outside, budget);
}

TEST_CASE("pattern searches agree with the matcher") {
  Dice dice(1);
  const Words samples = paths_of({"a", "b", "ab", "ba", "x"}, 3);
  const auto patterns = [&] {
    return random_patterns(dice, 2, {"a", "b", "*", "**", "**", "a*", "*a", "*b*"});
  };
  int proofs = 0;
  for (int round = 0; round < 300; ++round) {
    const Patterns first = patterns();
    const Patterns second = patterns();
    const Patterns outside = patterns();
    const auto fits = [&](const std::string& path) {
      return any_matches(first, path) && any_matches(second, path) && !any_matches(outside, path);
    };
    INFO(join(first, " "), " and ", join(second, " "), " without ", join(outside, " "));
    const auto found = find_path({first, second}, outside);
    proofs += found ? 0 : 1;
    CHECK((found ? fits(found->path) : std::ranges::none_of(samples, fits)));
  }
  CHECK(proofs > 50);
  CHECK(proofs < 280);
}

TEST_CASE("pattern searches find what one automaton of all the patterns finds") {
  Dice dice(2);
  int proofs = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<Patterns> inside(1 + dice.below(3));
    std::string question;
    for (Patterns& set : inside) {
      set = varied_patterns(dice, 3);
      question += join(set, " ") + "; ";
    }
    const Patterns outside = varied_patterns(dice, 6);
    INFO(question, "without ", join(outside, " "));
    const auto found = find_path(inside, outside);
    const auto expected = plain_search(inside, outside);
    REQUIRE(found.has_value() == expected.has_value());
    proofs += found ? 0 : 1;
    if (!found) continue;
    const auto holds_it = [&](const Patterns& set) { return any_matches(set, found->path); };
    CHECK((found->certain && std::ranges::all_of(inside, holds_it) && !holds_it(outside)));
    // Of plain paths it is the first that is taken, and not the shortest.
    const auto lists_it = [&](const Patterns& set) { return std::ranges::count(set, found->path); };
    CHECK((found->path.size() == expected->path.size() || std::ranges::any_of(inside, lists_it)));
  }
  CHECK(proofs > 400);
  CHECK(proofs < 1600);
}

TEST_CASE("a pattern set's indexes leave nothing out") {
  Dice dice(3);
  const Words paths = paths_of({"a", "ab", "ba", "x.a"}, 3);
  std::size_t covers = 0;
  for (int round = 0; round < 300; ++round) {
    const PatternSet set(varied_patterns(dice, 12));
    const std::string pattern = varied_patterns(dice, 1).front();
    const std::string path = dice.pick(paths);
    INFO(pattern, " and ", path, " in ", join(set.patterns(), " "));
    PatternSet::Positions matching;
    PatternSet::Positions overlapping;
    for (std::size_t position = 0; position < set.patterns().size(); ++position) {
      const std::string& each = set.patterns()[position];
      if (pattern_matches(each, path)) matching.push_back(position);
      if (plain_search({{each}, {pattern}}, {})) overlapping.push_back(position);
    }
    CHECK(set.matching(path) == matching);
    CHECK(set.overlapping(pattern) == overlapping);
    for (const std::size_t position : set.covering(pattern)) {
      CHECK_FALSE(plain_search({{pattern}}, {set.patterns()[position]}));
      ++covers;
    }
  }
  CHECK(covers > 100);
}

TEST_CASE("a thousand patterns that all overlap get exact answers") {
  Patterns all;
  for (int number = 0; number < 1000; ++number)
    all.push_back(fmt::format("**/*_{}_*.json", number));
  const PatternSet set(all);
  const auto all_but_seven = [](std::size_t position) { return position != 7; };
  CHECK_FALSE(find_path_outside({all}, set));
  CHECK_FALSE(find_path_outside({{"a/*_7_b.json"}}, set));
  CHECK(find_path_outside({all}, set, all_but_seven).value().path == "_7_.json");
  CHECK(find_path_outside({{"**/*.json"}}, set).value().path == ".json");
  CHECK(find_path({all, {"a/*"}}, {"*/_*"}).value().path == "a/x_0_.json");
}

TEST_CASE("a pattern search that is too hard says so") {
  // It is covered, but only an automaton that remembers the last 20 names can tell.
  std::string names;
  for (int count = 0; count < 20; ++count) names += "/*";
  const auto found = find_path({{"**/a" + names}}, {"*/**/a" + names, "a" + names});
  REQUIRE(found);
  CHECK_FALSE(found->certain);
}

}  // namespace
}  // namespace policyc::compiler
