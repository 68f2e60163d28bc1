// JSON Schema, drafts 7 and 2020-12. A schema is either enforced in full or refused.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/json_document.h"

namespace policyc {

struct SchemaViolation {
  std::string pointer;  // into the value; empty for the whole of it
  std::string expected;
  std::string found;
};

// "at /rows/3: expected an integer, found "x"". Printable, and of bounded length.
std::string to_string(const SchemaViolation& violation);

inline constexpr std::size_t schema_violation_limit = 10;

struct CompiledSchema;

class Schema {
 public:
  // Without `$schema` the draft is 2020-12. Whatever cannot be enforced is an error, which starts
  // with its place in the schema: "at /properties/a/minimun: unknown keyword …".
  static Result<Schema> compile(const JsonDocument& document);
  // The schema in a bundle. There a misspelt `format` checks nothing, since a bundle has one only
  // if it was signed when that was its meaning.
  static Result<Schema> parse(std::string_view text);

  // Empty if `value` conforms. A value that takes too much work to decide does not conform.
  [[nodiscard]] std::vector<SchemaViolation> validate(const JsonDocument& value) const;

 private:
  explicit Schema(CompiledSchema compiled);
  std::shared_ptr<const CompiledSchema> compiled_;
};

}  // namespace policyc
