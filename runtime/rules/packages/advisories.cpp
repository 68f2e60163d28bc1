#include "runtime/rules/packages/advisories.h"

#include <algorithm>
#include <utility>

#include "runtime/base/json_fields.h"
#include "runtime/format/broker_fields.h"

namespace policyc {

constexpr auto names_of(Rating /*value*/) {
  return choices("low", "medium", "high", "critical", "unrated", "malicious");
}

void describe(auto& field, AffectedRange& range) {
  field.optional("introduced", range.introduced);
  field.optional("fixed", range.fixed);
  field.optional("last_affected", range.last_affected);
}

void describe(auto& field, Advisory& advisory) {
  field("id", advisory.id);
  field("rating", advisory.rating);
  field.optional("versions", advisory.versions);
  field.optional("ranges", advisory.ranges);
}

void describe(auto& field, AdvisoryHeading& heading) {
  field("format", heading.format);
  field("ecosystem", heading.ecosystem);
  field("as_of", heading.as_of);
  field("count", heading.count);
  field("bytes", heading.bytes);
}

namespace {

// What follows the name on its line, or nothing. Each of `lines` ends with a line break.
std::optional<std::string_view> search_lines(std::string_view lines, std::string_view name) {
  while (!lines.empty()) {
    const std::size_t start = lines.substr(0, lines.size() / 2).rfind('\n') + 1;
    const std::string_view line = lines.substr(start, lines.find('\n', start) - start);
    const std::string_view found = line.substr(0, line.find('\t'));
    if (found == name) return line.substr(found.size());
    lines = name < found ? lines.substr(0, start)
                         : lines.substr(std::min(start + line.size() + 1, lines.size()));
  }
  return std::nullopt;
}

bool is_tolerated(Rating rating, AdvisorySeverity worst) {
  if (rating == Rating::malicious) return false;
  return std::to_underlying(std::min(rating, Rating::critical)) < std::to_underlying(worst);
}

}  // namespace

std::string write_advisory_index(AdvisoryHeading heading, const AdvisoriesByName& advisories) {
  std::string lines;
  for (const auto& [name, list] : advisories)
    lines += name + '\t' + canonical_json(encode(list)) + '\n';
  heading.bytes = {lines.size()};
  return canonical_json(encode(heading)) + '\n' + lines;
}

Result<AdvisoryHeading> read_advisory_heading(std::string_view start, Size size) {
  const std::string_view line = start.substr(0, start.substr(0, advisory_heading_limit).find('\n'));
  const Json json = TRY(parse_json(line));
  TRY(check_format(json, advisory_index_format));
  const auto heading = TRY(decode<AdvisoryHeading>(json));
  if (line.size() + 1 + heading.bytes.bytes != size.bytes) return fail("it has the wrong length");
  return heading;
}

Result<PackageAdvisories> PackageAdvisories::find(std::string_view index, Ecosystem ecosystem,
                                                  std::string_view name) {
  PackageAdvisories found;
  const auto line = search_lines(index.substr(index.find('\n') + 1), name);
  if (!line) return found;
  const auto parse = [&](const std::string& text) { return Version::parse(ecosystem, text); };
  for (Advisory& advisory : TRY(within("the index of advisories is damaged",
                                       decode_text<std::vector<Advisory>>(*line)))) {
    std::vector<Span> spans;
    for (const std::string& text : advisory.versions) {
      if (const auto version = parse(text)) spans.push_back({version, version, true});
    }
    for (const auto& [introduced, fixed, last_affected] : advisory.ranges)
      spans.push_back({parse(introduced), parse(fixed + last_affected), fixed.empty()});
    found.entries_.push_back({std::move(advisory.id), advisory.rating, std::move(spans)});
  }
  std::ranges::stable_sort(found.entries_, std::greater(), &Entry::rating);
  return found;
}

Result<std::vector<std::string>> PackageAdvisories::judge(const Version& version,
                                                          AdvisorySeverity worst) const {
  const auto holds_it = [&](const Span& span) {
    return (!span.first || version >= *span.first) &&
           (!span.end || version < *span.end || (span.includes_end && version == *span.end));
  };
  std::vector<std::string> tolerated;
  for (const auto& [id, rating, spans] : entries_) {
    if (std::ranges::none_of(spans, holds_it)) continue;
    if (rating == Rating::malicious) return fail("is malicious ({})", id);
    if (!is_tolerated(rating, worst)) {
      return fail("has the advisory {}, which is {}, and `severity` is {}", id, name_in(rating),
                  to_string(worst));
    }
    tolerated.push_back(id);
  }
  return tolerated;
}

}  // namespace policyc
