#include "runtime/inspector/content.h"

namespace policyc {

Result<ContentVerdict> check_json(std::string_view bytes, const ContentRules& rules) {
  ContentVerdict verdict{.document = TRY(parse_json(bytes))};
  if (!rules.schema) return verdict;
  for (const SchemaViolation& violation : rules.schema->validate(*verdict.document)) {
    verdict.findings.push_back(to_string(violation));
  }
  return verdict;
}

}  // namespace policyc
