// A request body that a rule gives a schema. The server must read it as the broker did.
#pragma once

#include "runtime/format/schema/schema.h"
#include "runtime/http/head.h"
#include "runtime/support/units.h"

namespace policyc {

inline constexpr Size json_body_limit = mebibytes(1);

// Do the fields that will be forwarded declare plain JSON in UTF-8?
Result<> check_json_fields(const Fields& fields);
Result<> check_json_body(std::string_view body, const Schema& schema);

}  // namespace policyc
