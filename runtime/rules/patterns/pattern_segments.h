// The steps of matching a pattern, which the compiler also uses to compare two patterns.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "runtime/base/text.h"

namespace policyc {

// Matches items that each take one subject, and stars that take any number. It serves for letters
// and for segments. Only the latest star is ever widened, which is enough and keeps it quadratic.
bool matches_sequence(const auto& items, const auto& subjects, const auto& star, const auto& fits) {
  std::size_t item = 0;
  std::size_t subject = 0;
  std::size_t after_star = 0;
  std::size_t star_end = 0;
  while (subject < subjects.size()) {
    if (item < items.size() && items[item] == star) {
      after_star = ++item;
      star_end = subject;
    } else if (item < items.size() && fits(items[item], subjects[subject])) {
      ++item;
      ++subject;
    } else if (after_star > 0) {
      item = after_star;
      subject = ++star_end;
    } else {
      return false;
    }
  }
  while (item < items.size() && items[item] == star) ++item;
  return item == items.size();
}

inline bool segment_matches(std::string_view pattern, std::string_view segment) {
  return matches_sequence(pattern, segment, '*', std::equal_to{});
}

inline std::vector<std::string_view> segments_of(std::string_view path) {
  auto segments = split(path, '/');
  std::erase(segments, std::string_view{});
  return segments;
}

}  // namespace policyc
