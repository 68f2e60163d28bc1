// Many path patterns, indexed so that a question looks only at the few that bear on it.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace policyc::compiler {

// A path is in the set if it matches any of them.
using Patterns = std::vector<std::string>;

// The patterns, and whatever is asked about, are all absolute or all relative.
class PatternSet {
 public:
  using Positions = std::vector<std::size_t>;  // in `patterns()`, in order

  explicit PatternSet(Patterns patterns);
  // The index points into the patterns, which a move leaves in place.
  PatternSet(PatternSet&&) = default;
  PatternSet& operator=(PatternSet&&) = default;

  [[nodiscard]] const Patterns& patterns() const { return patterns_; }

  [[nodiscard]] Positions matching(std::string_view path) const;
  // Those that plainly match all that `pattern` does, with a wildcard over each of its wildcards.
  // Only `is_subset` sees that "*/**" also covers "**/a".
  [[nodiscard]] Positions covering(std::string_view pattern) const;
  // Those that share a path with `pattern`.
  [[nodiscard]] Positions overlapping(std::string_view pattern) const;
  // Offers those to `accepts` until it returns true, and says whether it did.
  bool any_overlapping(std::string_view pattern,
                       const std::function<bool(std::size_t)>& accepts) const;

 private:
  using Segments = std::vector<std::string_view>;
  using SegmentTest = bool (*)(std::string_view pattern, std::string_view subject);

  [[nodiscard]] Positions fitting(std::string_view text, SegmentTest fits) const;

  Patterns patterns_;
  std::vector<Segments> segments_;
  std::unordered_map<std::string_view, Positions> by_key_;
  std::set<std::size_t> key_lengths_;
  std::map<std::string, Positions, std::less<>> by_head_;
};

}  // namespace policyc::compiler
