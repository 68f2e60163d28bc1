// Reads one HTTP/1 message from bytes as they arrive. Beast parses; whatever it would tolerate but
// another parser might frame differently is refused. Trailers and chunk extensions are dropped.
#pragma once

#include <memory>

#include "runtime/http/head.h"
#include "runtime/support/result.h"

namespace policyc {

// Also of a chunk's header, and of trailers.
inline constexpr std::size_t head_size_limit = 32UL * 1024;
inline constexpr std::size_t field_count_limit = 256;

enum class MessageKind : std::uint8_t { request, response, response_without_body };

struct BodyStep {
  std::size_t consumed = 0;  // none: more input is needed
  std::string_view piece{};  // within the input
};

// Each call's input starts with what the call before did not consume.
class MessageParser {
 public:
  explicit MessageParser(MessageKind kind);
  MessageParser(MessageParser&& other) noexcept;
  MessageParser& operator=(MessageParser&& other) noexcept;
  ~MessageParser();

  // The length of the head, or 0 until all of it is there.
  Result<std::size_t> read_head(std::string_view input);
  [[nodiscard]] const Head& head() const;

  Result<BodyStep> read_body(std::string_view input);
  // Fails unless that is how this message ends.
  Result<> end_of_input();
  [[nodiscard]] bool is_done() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace policyc
