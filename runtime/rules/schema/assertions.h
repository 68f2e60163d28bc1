// The keywords that judge a value by themselves, without subschemas.
#pragma once

#include <cstdint>

#include "runtime/rules/schema/compiled_schema.h"
#include "runtime/rules/schema/schema.h"

namespace policyc {

// A rule that has subschemas, or is for another kind of value, holds.
bool assertion_holds(const SchemaRule& rule, JsonView value);
// Roughly the work that `assertion_holds` does beyond a single step.
std::uint64_t assertion_cost(const SchemaRule& rule, JsonView value);
// For a rule that does not hold. The pointer is left empty.
SchemaViolation explain_assertion(const SchemaRule& rule, JsonView value);

}  // namespace policyc
