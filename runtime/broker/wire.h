// HTTP messages on a stream.
#pragma once

#include "runtime/broker/http/decoder.h"
#include "runtime/format/network/url.h"
#include "runtime/http/parser.h"
#include "runtime/http/stream.h"

namespace policyc {

// False if the stream ended before the message began.
Result<bool> receive_head(Stream& from, MessageParser& message);
// Skips informational responses, and refuses a change of protocol. Nothing if none began.
Result<std::optional<MessageParser>> receive_response(Stream& from, std::string_view method);
// `onward` is flushed before each wait, so that nothing is held back from it.
Result<> receive_body(Stream& from, MessageParser& message, const Sink& sink,
                      Stream* onward = nullptr);

// `fields` has no Host.
std::string request_head(std::string_view method, const Url& url, const Fields& fields);
std::string response_head(unsigned status, std::string_view phrase, const Fields& fields);
// Declares a body of this length, or with none a chunked one.
Field framing_field(std::optional<std::uint64_t> length);

Result<> send_piece(Stream& to, bool is_chunked, std::string_view piece);
Result<> end_body(Stream& to, bool is_chunked);

// An answer of the broker's own.
Result<> send_notice(Stream& to, unsigned status, std::string_view text, std::string_view method,
                     bool keeps_alive);

}  // namespace policyc
