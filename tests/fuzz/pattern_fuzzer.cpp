#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

// The meaning of a pattern, as a table: which prefixes of `subjects` do the items so far match?
bool plainly_matches(const auto& items, const auto& subjects, const auto& star, const auto& fits) {
  std::vector<bool> matched(subjects.size() + 1);
  matched[0] = true;
  for (const auto& item : items) {
    std::vector<bool> next(matched.size());
    next[0] = item == star && matched[0];
    for (std::size_t end = 1; end < next.size(); ++end) {
      next[end] = item == star ? matched[end] || next[end - 1]
                               : matched[end - 1] && fits(item, subjects[end - 1]);
    }
    matched = next;
  }
  return matched.back();
}

bool plainly_matches_path(std::string_view pattern, std::string_view path) {
  auto items = split(pattern, '/');
  auto segments = split(path, '/');
  std::erase(items, "");
  std::erase(segments, "");
  return pattern.starts_with('/') == path.starts_with('/') &&
         plainly_matches(items, segments, "**", [](auto item, auto segment) {
           return plainly_matches(item, segment, '*', std::equal_to{});
         });
}

}  // namespace

// The input is a pattern, a line break and a path.
void fuzz(std::string_view input) {
  const auto lines = split(input, '\n');
  const std::string_view pattern = lines.front();
  const std::string_view path = lines.back();
  if (!check_pattern(pattern)) return;
  require(pattern_matches(pattern, pattern), "a pattern matches its own text");
  const bool matches = pattern_matches(pattern, path);
  require(matches == plainly_matches_path(pattern, path), "the matcher agrees with the table");
  require(pattern_matches_any_extension_case(pattern, path) || !matches,
          "ignoring case only adds matches");
}

}  // namespace policyc
