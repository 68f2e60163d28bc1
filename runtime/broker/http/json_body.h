// A request body that a rule gives a schema. The server must read it as the broker did.
#pragma once

#include "runtime/rules/schema/schema.h"
#include "runtime/net/head.h"
#include "runtime/base/units.h"

namespace policyc::broker {

inline constexpr Size json_body_limit = mebibytes(1);

// Do the fields that will be forwarded declare plain JSON in UTF-8?
Result<> check_json_fields(const net::Fields& fields);
Result<> check_json_body(std::string_view body, const Schema& schema);

}  // namespace policyc::broker
