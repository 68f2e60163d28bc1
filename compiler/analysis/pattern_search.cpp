// An automaton of many patterns with stars has very many states, so it is given as few as possible:
// one from each inside set at a time, and at first none from outside. An outside pattern joins only
// when it matches the path that was found, and the search is then repeated.
//
// Is "*_7_*" inside ["*_1_*", …, "*_6_*", "_*"]? Alone it gives "_7_", which only "_*" matches.
// Those two give "x_7_", which nothing outside matches. The other six patterns took no part.
#include "compiler/analysis/pattern_search.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/pattern_automaton.h"
#include "runtime/rules/patterns/pattern.h"
#include "runtime/rules/patterns/pattern_segments.h"

namespace policyc::compiler {
namespace {

// Added to the budget for each inside pattern, so that a long list of easy ones cannot use it up.
constexpr std::size_t work_for_each_pattern = 10'000;

std::size_t letters_in(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

// No path that it matches has fewer letters.
std::size_t least_length(std::string_view pattern) {
  std::size_t length = 0;
  for (const std::string_view segment : segments_of(pattern)) {
    if (segment == "**") continue;
    const auto stars = static_cast<std::size_t>(std::ranges::count(segment, '*'));
    length += 1 + std::max<std::size_t>(letters_in(segment) - stars, 1);
  }
  return length == 0 || pattern.starts_with('/') ? length : length - 1;
}

// The automaton's order: the shorter path, and then the one with the stand-in "x" or a lower
// letter.
bool is_better_example(std::string_view one, std::string_view other) {
  if (letters_in(one) != letters_in(other)) return letters_in(one) < letters_in(other);
  const auto rank = [](unsigned char byte) { return byte == 'x' ? 0 : byte; };
  return std::ranges::lexicographical_compare(one, other, {}, rank, rank);
}

class Outside {
 public:
  Outside(const PatternSet& set, const std::function<bool(std::size_t)>& counts)
      : set_(set), counts_(counts) {}

  [[nodiscard]] Patterns matching(std::string_view path) const { return at(set_.matching(path)); }
  [[nodiscard]] Patterns covering(std::string_view pattern) const {
    return at(set_.covering(pattern));
  }
  [[nodiscard]] Patterns overlapping(const Patterns& patterns) const {
    std::set<std::size_t> all;
    for (const std::string& pattern : patterns) {
      const PatternSet::Positions own = set_.overlapping(pattern);
      all.insert(own.begin(), own.end());
    }
    return at({all.begin(), all.end()});
  }

 private:
  [[nodiscard]] Patterns at(const PatternSet::Positions& positions) const {
    Patterns found;
    for (const std::size_t position : positions) {
      if (!counts_ || counts_(position)) found.push_back(set_.patterns()[position]);
    }
    return found;
  }

  const PatternSet& set_;
  const std::function<bool(std::size_t)>& counts_;
};

std::vector<PatternSet> indexed(const std::vector<Patterns>& sets) {
  return {sets.begin(), sets.end()};
}

// Most patterns are plain paths, and those need no automaton.
std::optional<FoundPath> find_among(const Patterns& paths, const std::vector<PatternSet>& inside,
                                    const Outside& outside) {
  for (const std::string& path : paths) {
    const auto holds_it = [&](const PatternSet& set) { return !set.matching(path).empty(); };
    if (path != "/" && std::ranges::all_of(inside, holds_it) && outside.matching(path).empty())
      return FoundPath{path};
  }
  return std::nullopt;
}

// Tries each way to choose one pattern from every inside set.
class PiecewiseSearch {
 public:
  PiecewiseSearch(const std::vector<Patterns>& inside, const Outside& outside)
      : inside_(indexed(inside)), outside_(outside) {
    for (const Patterns& set : inside) budget_ += work_for_each_pattern * set.size();
  }

  std::optional<FoundPath> run() {
    choose_among(inside_.front().patterns(), 0);
    return best_;
  }

 private:
  [[nodiscard]] bool has_given_up() const { return best_ && !best_->certain; }

  // The shortest come first, since an example found early rules out the longer ones.
  void choose_among(const Patterns& patterns, std::size_t set) {
    std::multimap<std::size_t, const std::string*> by_length;
    for (const std::string& pattern : patterns) by_length.emplace(least_length(pattern), &pattern);
    if (budget_ < patterns.size()) best_ = {.certain = false};
    budget_ -= std::min(budget_, patterns.size());
    for (const auto& [length, pattern] : by_length) {
      if (has_given_up() || (best_ && length > letters_in(best_->path))) return;
      chosen_.push_back({*pattern});
      choose_from(set + 1);
      chosen_.pop_back();
    }
  }

  void choose_from(std::size_t set) {
    if (set == inside_.size()) return search_chosen();
    const PatternSet& next = inside_[set];
    const std::string& last = chosen_.back().front();
    if (!next.covering(last).empty()) return choose_from(set + 1);
    Patterns candidates;
    for (const std::size_t position : next.overlapping(last)) {
      candidates.push_back(next.patterns()[position]);
    }
    choose_among(candidates, set);
  }

  void search_chosen() {
    Patterns excluded;
    while (const auto found = search_automaton(chosen_, excluded, budget_)) {
      if (!found->certain) {
        best_ = found;
        return;
      }
      if (best_ && letters_in(found->path) > letters_in(best_->path)) return;
      const Patterns holders = outside_.matching(found->path);
      if (holders.empty()) {
        if (!best_ || is_better_example(found->path, best_->path)) best_ = found;
        return;
      }
      // The one that demands the fewest letters is likely to exclude the most.
      excluded.push_back(*std::ranges::min_element(holders, {}, least_length));
    }
  }

  std::vector<PatternSet> inside_;
  const Outside& outside_;
  std::vector<Patterns> chosen_;  // one pattern in each
  std::optional<FoundPath> best_;
  std::size_t budget_ = pattern_work_limit;
};

// Takes out the patterns that `is_excluded` accepts, and says whether every set has some left.
bool keep_some(std::vector<Patterns>& sets, const auto& is_excluded) {
  return std::ranges::all_of(sets, [&](Patterns& set) {
    std::erase_if(set, is_excluded);
    return !set.empty();
  });
}

}  // namespace

std::optional<FoundPath> find_path_outside(std::vector<Patterns> inside, const PatternSet& outside,
                                           const std::function<bool(std::size_t)>& counts) {
  const Outside excluded(outside, counts);
  const auto is_listed = [&](const std::string& pattern) {
    return std::ranges::count(excluded.covering(pattern), pattern) > 0;
  };
  if (!keep_some(inside, is_listed)) return std::nullopt;
  for (const Patterns& set : inside) {
    if (std::ranges::none_of(set, has_wildcard)) return find_among(set, indexed(inside), excluded);
  }
  const auto is_covered = [&](const std::string& pattern) {
    return !excluded.covering(pattern).empty();
  };
  if (!keep_some(inside, is_covered)) return std::nullopt;

  std::ranges::stable_sort(inside, {}, &Patterns::size);
  auto found = PiecewiseSearch(inside, excluded).run();
  if (!found || found->certain) return found;
  // Where most of the patterns matter, one search of them all is less work than many of a few.
  std::size_t budget = pattern_work_limit;
  found = search_automaton(inside, excluded.overlapping(inside.front()), budget);
  if (found && !found->certain) found->path = inside.front().front();
  return found;
}

std::optional<FoundPath> find_path(std::vector<Patterns> inside, const Patterns& outside) {
  return find_path_outside(std::move(inside), PatternSet(outside));
}

}  // namespace policyc::compiler
