// Reading the JSON of registries and advisories, in which any member may be missing.
#pragma once

#include <optional>
#include <string_view>

#include "runtime/base/json_document.h"
#include "runtime/base/units.h"

namespace policyc {

// Null if `object` is no object, or lacks the member.
JsonView member_of(JsonView object, std::string_view name);
// Empty unless the member is a string.
std::string_view text_of(JsonView object, std::string_view name);

// RFC 3339, to the second. Without an offset it is UTC.
std::optional<Timestamp> parse_published_time(std::string_view text);

}  // namespace policyc
