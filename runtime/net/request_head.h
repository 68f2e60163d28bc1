// A request's head. Whatever another parser might frame differently is refused.
#pragma once

#include "runtime/net/field_section.h"

namespace policyc::net {

// `text` ends with the empty line. After a failure, `head` has what was read.
Result<> parse_request_head(std::string_view text, const Syntax& syntax, Head& head);

}  // namespace policyc::net
