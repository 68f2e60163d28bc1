#include "runtime/base/text.h"
#include "runtime/rules/schema/schema.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {

// The input is a list of a schema and the values to validate.
void fuzz(std::string_view input) {
  const auto document = parse_json(input);
  if (!document) return;
  require(required(parse_json(pretty_json(*document)), "written JSON can be read") == *document,
          "writing JSON loses nothing");
  const Json::Array* items = document->if_array();
  if (items == nullptr || items->empty()) return;
  const auto schema = Schema::compile(JsonDocument(items->front()));
  if (!schema) return;

  for (const Json& value : *items) {
    const auto violations = schema->validate(JsonDocument(value));
    require(violations.size() <= schema_violation_limit, "violations are bounded");
    for (const SchemaViolation& violation : violations) {
      const std::string text = to_string(violation);
      require(printable(text) == text, "a violation cannot control a terminal");
    }
  }
}

}  // namespace policyc
