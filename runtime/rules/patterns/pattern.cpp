#include "runtime/rules/patterns/pattern.h"

#include <algorithm>

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern_segments.h"

namespace policyc {
namespace {

std::string with_lower_extension(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  if (dot == std::string_view::npos || path[dot] == '/') return std::string(path);
  return std::string(path.substr(0, dot)) + to_lower_ascii(path.substr(dot));
}

}  // namespace

Result<> check_pattern(std::string_view pattern) {
  if (pattern.size() > pattern_length_limit) {
    return fail("a pattern is at most {} bytes long", pattern_length_limit);
  }
  if (printable(pattern) != pattern) return fail("a pattern cannot hold control characters");
  if (!is_normal_absolute(pattern) && !is_normal_relative(pattern)) {
    return fail("a pattern cannot have an empty, `.` or `..` segment");
  }
  for (const std::string_view segment : segments_of(pattern)) {
    if (segment != "**" && segment.contains("**")) {
      return fail("`**` must be a whole segment, as in `**/*.csv`");
    }
  }
  return {};
}

bool has_wildcard(std::string_view pattern) { return pattern.contains('*'); }

bool pattern_matches(std::string_view pattern, std::string_view path) {
  return pattern.starts_with('/') == path.starts_with('/') &&
         matches_sequence(segments_of(pattern), segments_of(path), "**", segment_matches);
}

bool pattern_matches_any_extension_case(std::string_view pattern, std::string_view path) {
  return pattern_matches(pattern, path) ||
         pattern_matches(with_lower_extension(pattern), with_lower_extension(path));
}

}  // namespace policyc
