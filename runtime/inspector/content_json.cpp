#include <algorithm>

#include "runtime/inspector/content.h"

namespace policyc::inspector {

Result<ContentVerdict> check_json(std::string_view bytes, const ContentRules& rules) {
  ContentVerdict verdict{.document = TRY(JsonDocument::parse(bytes))};
  if (!rules.schema) return verdict;
  for (const SchemaViolation& violation : rules.schema->validate(*verdict.document)) {
    verdict.findings.push_back(to_string(violation));
  }
  return verdict;
}

Result<ContentVerdict> check_json_lines(std::string_view bytes, const ContentRules& rules) {
  ContentVerdict verdict;
  for (std::size_t number = 1; !bytes.empty(); ++number) {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
    if (number > 1 && line.starts_with("\xef\xbb\xbf")) {
      return fail("line {}: it starts with a byte-order mark", number);
    }
    const Result<ContentVerdict> record = check_json(line, rules);
    if (!record && !verdict.findings.empty()) break;
    if (!record) return fail("line {}: {}", number, record.error().message);
    for (const std::string& finding : record->findings) {
      verdict.findings.push_back(fmt::format("line {}: {}", number, finding));
      if (verdict.findings.size() == schema_violation_limit) return verdict;
    }
  }
  return verdict;
}

}  // namespace policyc::inspector
