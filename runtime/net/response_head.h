// A response's head. It is written anew before any client sees it, so all that has one meaning is
// taken, which is more than Beast takes. A length that is in doubt is refused.
#pragma once

#include "runtime/net/field_section.h"

namespace policyc::net {

// RFC 9112, section 6.3: these end with their head, whatever that says of a length.
bool is_bodiless_status(unsigned status);

// `text` ends with the empty line.
Result<Head> parse_response_head(std::string_view text, const Syntax& syntax, bool may_have_body);

}  // namespace policyc::net
