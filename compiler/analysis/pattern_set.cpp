// There are two indexes. A pattern's key is its rarest run of plain letters, which every path that
// it matches must hold: "_7_" for "**/*_7_*.json" among others that end in ".json". Its head is
// what stands before its first wildcard, and two patterns share a path only if one's head starts
// with the other's.
#include "compiler/analysis/pattern_set.h"

#include <algorithm>

#include "runtime/rules/patterns/pattern_segments.h"

namespace policyc::compiler {
namespace {

using Segments = std::vector<std::string_view>;

constexpr std::string_view any_segments = "**";

std::vector<std::string_view> plain_runs(const Segments& segments) {
  std::vector<std::string_view> runs;
  for (const std::string_view segment : segments) {
    for (const std::string_view run : split(segment, '*')) {
      if (!run.empty()) runs.push_back(run);
    }
  }
  return runs;
}

std::string head_of(const Segments& segments) {
  std::string head;
  for (const std::string_view segment : segments) {
    if (segment == any_segments) break;
    head.append("/").append(segment.substr(0, segment.find('*')));
    if (segment.contains('*')) break;
  }
  return head;
}

// Of letters or of segments. If both sides have a star, each star can take the other side's
// middle, so only the two ends have to agree.
bool sequences_overlap(const auto& one, const auto& other, const auto& star, const auto& agree) {
  if (std::ranges::find(other, star) == other.end())
    return matches_sequence(one, other, star, agree);
  if (std::ranges::find(one, star) == one.end()) return matches_sequence(other, one, star, agree);
  const auto agree_up_to_a_star = [&](auto left, auto right) {
    for (; *left != star && *right != star; ++left, ++right) {
      if (!agree(*left, *right)) return false;
    }
    return true;
  };
  return agree_up_to_a_star(one.begin(), other.begin()) &&
         agree_up_to_a_star(one.rbegin(), other.rbegin());
}

bool segments_overlap(std::string_view one, std::string_view other) {
  return sequences_overlap(one, other, '*', std::equal_to{});
}

// A star in `inner` is read as a letter, which only a star can match.
bool segment_covers(std::string_view outer, std::string_view inner) {
  return inner != any_segments && segment_matches(outer, inner);
}

}  // namespace

PatternSet::PatternSet(Patterns patterns) : patterns_(std::move(patterns)) {
  std::unordered_map<std::string_view, std::size_t> uses;
  for (const std::string& pattern : patterns_) {
    for (const std::string_view run : plain_runs(segments_.emplace_back(segments_of(pattern)))) {
      ++uses[run];
    }
  }
  for (std::size_t position = 0; position < patterns_.size(); ++position) {
    const auto runs = plain_runs(segments_[position]);
    const auto rarest = std::ranges::min_element(runs, {}, [&](auto run) { return uses[run]; });
    const std::string_view key = rarest == runs.end() ? "" : *rarest;
    by_key_[key].push_back(position);
    key_lengths_.insert(key.size());
    by_head_[head_of(segments_[position])].push_back(position);
  }
}

PatternSet::Positions PatternSet::fitting(std::string_view text, SegmentTest fits) const {
  std::set<std::string_view> keys;
  Positions found;
  for (const std::size_t length : key_lengths_) {
    for (std::size_t start = 0; start + length <= text.size(); ++start) {
      const auto entry = by_key_.find(text.substr(start, length));
      if (entry == by_key_.end() || !keys.insert(entry->first).second) continue;
      found.insert(found.end(), entry->second.begin(), entry->second.end());
    }
  }
  const Segments subjects = segments_of(text);
  std::erase_if(found, [&](std::size_t position) {
    return !matches_sequence(segments_[position], subjects, any_segments, fits);
  });
  std::ranges::sort(found);
  return found;
}

PatternSet::Positions PatternSet::matching(std::string_view path) const {
  return fitting(path, segment_matches);
}

PatternSet::Positions PatternSet::covering(std::string_view pattern) const {
  return fitting(pattern, segment_covers);
}

bool PatternSet::any_overlapping(std::string_view pattern,
                                 const std::function<bool(std::size_t)>& accepts) const {
  const Segments own = segments_of(pattern);
  const std::string head = head_of(own);
  const auto is_accepted = [&](std::size_t position) {
    return sequences_overlap(segments_[position], own, any_segments, segments_overlap) &&
           accepts(position);
  };
  for (auto longer = by_head_.lower_bound(head);
       longer != by_head_.end() && longer->first.starts_with(head); ++longer) {
    if (std::ranges::any_of(longer->second, is_accepted)) return true;
  }
  for (std::size_t length = head.size(); length-- > 0;) {
    const auto shorter = by_head_.find(std::string_view(head).substr(0, length));
    if (shorter != by_head_.end() && std::ranges::any_of(shorter->second, is_accepted)) return true;
  }
  return false;
}

PatternSet::Positions PatternSet::overlapping(std::string_view pattern) const {
  Positions found;
  any_overlapping(pattern, [&](std::size_t position) {
    found.push_back(position);
    return false;
  });
  std::ranges::sort(found);
  return found;
}

}  // namespace policyc::compiler
