// Reads one HTTP/1 message from bytes as they arrive: a request strictly, and a response as
// tolerantly as RFC 9112 allows a proxy.
#pragma once

#include "runtime/net/body_reader.h"
#include "runtime/net/head.h"
#include "runtime/base/result.h"

namespace policyc::net {

// Of a request. Also of a chunk's header, and of trailers.
inline constexpr std::size_t head_size_limit = 32UL * 1024;
inline constexpr std::size_t field_count_limit = 256;
// The same of a response.
inline constexpr std::size_t response_head_size_limit = 128UL * 1024;
inline constexpr std::size_t response_field_count_limit = 1024;

enum class MessageKind : std::uint8_t { request, response, response_without_body };

// Each call's input starts with what the call before did not consume.
class MessageParser {
 public:
  explicit MessageParser(MessageKind kind) : kind_(kind) {}

  // The length of the head, or 0 until all of it is there.
  Result<std::size_t> read_head(std::string_view input);
  [[nodiscard]] const Head& head() const { return head_; }

  Result<BodyStep> read_body(std::string_view input) { return body_.read(input); }
  // Fails unless that is how this message ends.
  Result<> end_of_input() { return body_.end_of_input(); }
  [[nodiscard]] bool is_done() const { return body_.is_done(); }
  // Once it is done.
  [[nodiscard]] const Fields& trailers() const { return body_.trailers(); }

 private:
  MessageKind kind_;
  std::size_t scanned_ = 0;  // of the head
  Head head_;
  BodyReader body_ = BodyReader::until_close();
};

}  // namespace policyc::net
