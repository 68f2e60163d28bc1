#include "runtime/format/arguments.h"

#include <algorithm>

#include "runtime/base/json.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"
#include "runtime/rules/patterns/pattern_segments.h"

namespace policyc {
namespace {

// No argument holds a NUL, so it can stand for a wildcard once `[*]` has become a plain star.
constexpr char wildcard = '\0';
constexpr std::string_view any_segments{"\0\0", 2};
constexpr std::string_view plain_star = "[*]";
constexpr std::size_t wildcard_argument_limit = 4096;

std::string with_wildcards_marked(std::string_view pattern) {
  std::string marked;
  while (!pattern.empty()) {
    const bool is_plain_star = pattern.starts_with(plain_star);
    if (is_plain_star) {
      marked += '*';
    } else {
      marked += pattern.front() == '*' ? wildcard : pattern.front();
    }
    pattern.remove_prefix(is_plain_star ? plain_star.size() : 1);
  }
  return marked;
}

bool is_plain_segment(std::string_view segment) {
  std::string letters(segment);
  std::ranges::replace(letters, wildcard, 'x');
  return !letters.empty() && letters != "." && !letters.contains("..") &&
         printable(letters) == letters;
}

bool segment_covers(std::string_view pattern, std::string_view segment) {
  if (!pattern.contains(wildcard)) return pattern == segment;
  return segment != any_segments && is_plain_segment(segment) &&
         matches_sequence(pattern, segment, wildcard, std::equal_to{});
}

// `subject` is an argument, or a marked pattern. Only a wildcard can take its wildcards, so a match
// then holds for every argument that it stands for.
bool marked_covers(const std::string& pattern, std::string_view subject) {
  if (!pattern.contains(wildcard)) return pattern == subject;
  if (subject.size() > wildcard_argument_limit) return false;
  if (pattern.front() == wildcard && subject.find_first_of("-+@") == 0) return false;
  const auto segments = split(subject, '/');
  // Whether the pattern so far can match just the first so many segments.
  std::vector<bool> reaches(segments.size() + 1);
  reaches[0] = true;
  for (const std::string_view part : split(pattern, '/')) {
    const bool repeats = part == any_segments;
    std::vector<bool> next(reaches.size());
    next[0] = repeats && reaches[0];
    for (std::size_t count = 1; count < next.size(); ++count) {
      const std::string_view last = segments[count - 1];
      next[count] = repeats ? reaches[count] || (next[count - 1] && is_plain_segment(last))
                            : reaches[count - 1] && segment_covers(part, last);
    }
    reaches = std::move(next);
  }
  return reaches.back();
}

bool pattern_covers(const ArgumentPattern& outer, const ArgumentPattern& inner) {
  if (!outer || outer == inner) return true;
  return inner && marked_covers(with_wildcards_marked(*outer), with_wildcards_marked(*inner));
}

}  // namespace

bool AllowedArguments::allows(std::span<const std::string> arguments) const {
  return allows_count(arguments.size()) &&
         std::ranges::equal(patterns, arguments.first(patterns.size()), argument_matches);
}

bool AllowedArguments::covers(const AllowedArguments& other) const {
  return allows_count(other.patterns.size()) && (has_rest || !other.has_rest) &&
         std::ranges::equal(patterns, std::span(other.patterns).first(patterns.size()),
                            pattern_covers);
}

Result<> check_argument_pattern(std::string_view pattern) {
  if (pattern.size() > pattern_length_limit)
    return fail("an argument's pattern is at most {} bytes long", pattern_length_limit);
  if (pattern.contains('\0')) return fail("an argument cannot hold a NUL");
  const std::string marked = with_wildcards_marked(pattern);
  for (const std::string_view segment : split(marked, '/')) {
    if (segment == any_segments || !segment.contains(wildcard)) continue;
    if (segment.contains(any_segments)) return fail("`**` must be a whole segment");
    if (!is_plain_segment(segment))
      return fail("a segment with a wildcard cannot hold `..` or a control character");
  }
  return {};
}

bool argument_matches(const ArgumentPattern& pattern, std::string_view argument) {
  if (argument.contains('\0')) return false;
  return !pattern || marked_covers(with_wildcards_marked(*pattern), argument);
}

std::string filled_pattern(std::string_view pattern, std::string_view star,
                           std::string_view stars) {
  std::string filled;
  const std::string marked = with_wildcards_marked(pattern);
  for (std::string_view rest = marked; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with(any_segments)) {
      filled += stars;
      rest.remove_prefix(1);
    } else {
      filled += rest.front() == wildcard ? star : rest.substr(0, 1);
    }
  }
  return filled;
}

std::string to_string(const AllowedArguments& arguments) {
  std::vector<std::string> items;
  items.reserve(arguments.patterns.size() + 1);
  for (const ArgumentPattern& pattern : arguments.patterns)
    items.push_back(pattern ? string_literal(*pattern) : "any");
  if (arguments.has_rest) items.emplace_back("rest");
  return "[" + join(items, ", ") + "]";
}

}  // namespace policyc
