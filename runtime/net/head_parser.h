// From text to a Head: the lines of a request, of a response, or of the trailers after a body.
#pragma once

#include "runtime/base/result.h"
#include "runtime/net/head.h"

namespace policyc::net {

struct Syntax {
  // A tolerant one takes what RFC 9112 lets a proxy repair in a response: a line that ends in a
  // bare line feed, a folded line, and space before a colon.
  bool is_tolerant = false;
  std::size_t size_limit = 0;
  std::size_t count_limit = 0;
};

bool is_token_letter(char letter);
// Has it no control character but tabs?
bool is_field_text(std::string_view text);
// Without the spaces and tabs at its start.
std::string_view after_blanks(std::string_view text);

// `line` is what came before a line feed.
Result<std::string_view> without_return(std::string_view line, const Syntax& syntax);
// The length up to and with the first empty line, or 0 if that has not come yet. Goes on from
// `scanned`, the start of a line.
Result<std::size_t> find_end_of_section(std::string_view input, std::size_t& scanned,
                                        const Syntax& syntax);
// `lines` ends with the empty line.
Result<Fields> parse_fields(std::string_view lines, const Syntax& syntax);

// Whatever another parser might frame differently is refused. `text` ends with the empty line.
// After a failure, `head` has what was read.
Result<> parse_request_head(std::string_view text, const Syntax& syntax, Head& head);

// RFC 9112, section 6.3: these end with their head, whatever that says of a length.
bool is_bodiless_status(unsigned status);

// A response is written anew before any client sees it, so all that has one meaning is taken, which
// is more than Beast takes. A length that is in doubt is refused. `text` ends with the empty line.
Result<Head> parse_response_head(std::string_view text, const Syntax& syntax, bool may_have_body);

}  // namespace policyc::net
