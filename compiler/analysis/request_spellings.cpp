// A server may decode a path, take "%2F" for a separator, and drop ";parameters". So whatever a
// star matches can turn into several segments, and can hide the rest of its own segment:
//
//   allow GET "/v1/*.json"   matches "/v1/a%2Fb;.json", which may be read as "/v1/a/b".
//
// No step reaches past a slash that was sent, or changes plain text before a star. So the readings
// of that pattern all lie in "/v1/**", and none of them is "/admin".
#include "compiler/analysis/request_spellings.h"

#include <algorithm>
#include <set>
#include <span>

#include "runtime/base/text.h"
#include "runtime/rules/network/decision.h"
#include "runtime/rules/network/url_path.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

using UrlSegments = std::vector<std::string>;

constexpr char32_t private_letters = 0xe000;
// Pairs of a pattern's segment and a run of a reading's segments, for one example.
constexpr std::size_t trial_limit = 10'000;

std::string letters_of(std::string_view bytes) {
  std::string letters;
  for (const char each : bytes) {
    const auto byte = static_cast<unsigned char>(each);
    append_utf8(letters, byte > 0 && byte < 0x80 ? byte : private_letters + byte);
  }
  return letters;
}

UrlSegments url_segments_of(std::string_view path) {
  UrlSegments segments;
  for (const std::string_view segment : split(path, '/')) {
    if (!segment.empty()) segments.emplace_back(segment);
  }
  return segments;
}

// Each segment with a star becomes its start and then anything. The start ends before a "%25",
// which the star could complete to an escape.
std::string with_stars_opened(const std::string& pattern) {
  UrlSegments segments = url_segments_of(pattern);
  for (std::string& segment : segments) {
    if (segment == "**" || !has_wildcard(segment)) continue;
    segment = segment.substr(0, std::min(segment.find('*'), segment.find("%25"))) + "*/**";
  }
  return "/" + join(segments, "/");
}

// A last segment that is all parameters is read as none, as "/a/;x" is "/a".
std::string with_last_star_optional(const std::string& pattern) {
  UrlSegments segments = url_segments_of(pattern);
  const auto last = std::find_if(segments.rbegin(), segments.rend(),
                                 [](const std::string& segment) { return segment != "**"; });
  if (last != segments.rend() && *last == "*") segments.erase(std::prev(last.base()));
  return "/" + join(segments, "/");
}

std::string escaped(std::string_view segment) {
  static constexpr std::string_view reserved = "?#\\";
  std::string text;
  for (const char letter : segment) {
    const auto byte = static_cast<unsigned char>(letter == '\0' ? '/' : letter);
    const bool is_plain = byte > ' ' && byte <= '~' && byte != '/' && !reserved.contains(letter);
    text += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return text;
}

// What to send in the place of one segment of a pattern, so that it is read as `names`.
std::optional<std::string> spelling_of_run(const std::string& segment,
                                           std::span<const std::string> names) {
  const UrlSegments run(names.begin(), names.end());
  if (segment == "**") return run.empty() ? "" : "/" + join(run, "/");
  std::string filled = segment;
  std::erase(filled, '*');
  const std::string joined = join(run, "%2F");
  // The segment's own start may already spell all but the last name, as "a%5C*" does for a/b.
  const std::string continued =
      segment.substr(0, segment.find('*')) + (run.empty() ? "" : run.back());
  for (const std::string& sent :
       {joined, filled, continued, joined + ";" + (filled.empty() ? "x" : filled)}) {
    if (!sent.empty() && pattern_matches(segment, sent) &&
        deny_matches({"/" + join(run, "/")}, "/" + sent)) {
      return "/" + sent;
    }
  }
  return std::nullopt;
}

}  // namespace

Patterns spellings_of(const std::string& pattern) {
  Patterns all = path_readings(pattern, Parameters::kept).value_or(Patterns{pattern});
  for (std::string& spelling : all) {
    spelling = letters_of("/" + join(url_segments_of(spelling), "/"));
  }
  return all;
}

Patterns readings_of(const std::string& pattern) {
  std::set<std::string> all;
  for (const std::string& reading :
       path_readings(with_stars_opened(pattern), Parameters::may_be_dropped)
           .value_or(Patterns{"/**"})) {
    all.insert(letters_of(with_last_star_optional(reading)));
  }
  return {all.begin(), all.end()};
}

std::optional<std::string> spelling_within(const std::string& pattern, const std::string& reading) {
  UrlSegments names = url_segments_of(bytes_of_reading(reading));
  for (std::string& name : names) name = escaped(name);
  // For each number of names, how the pattern's segments so far can be read as that many.
  std::vector<std::optional<std::string>> sent(names.size() + 1);
  sent.front() = "";
  std::size_t trials = 0;
  for (const std::string& segment : url_segments_of(pattern)) {
    std::vector<std::optional<std::string>> next(sent.size());
    for (std::size_t end = 0; end < sent.size(); ++end) {
      // A segment that is read as none comes last, so it is tried last.
      for (std::size_t start = 0; start <= end && !next[end]; ++start) {
        const std::optional<std::string>& before = sent[start];
        if (!before || (start == end && end < names.size() && segment != "**")) continue;
        if (++trials > trial_limit) return std::nullopt;
        const auto run = spelling_of_run(segment, std::span(names).subspan(start, end - start));
        if (run) next[end] = *before + *run;
      }
    }
    sent = std::move(next);
  }
  return sent.back() == "" ? "/" : sent.back();
}

std::string bytes_of_reading(std::string_view reading) {
  std::string bytes;
  while (const auto letter = decode_utf8(reading)) {
    bytes += static_cast<char>(letter->value % private_letters);
    reading.remove_prefix(letter->length);
  }
  return bytes;
}

}  // namespace policyc::compiler
