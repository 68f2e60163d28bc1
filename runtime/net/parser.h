// Reads one HTTP/1 message from bytes as they arrive: a request strictly, and a response as
// tolerantly as RFC 9112 allows a proxy.
//
//   MessageParser parser(MessageKind::request);
//   parser.read_head("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok")  → 46
//   parser.read_body("2\r\nok")  → {.consumed = 3}
//   parser.read_body("ok")       → {.consumed = 2, .piece = "ok"}
#pragma once

#include "runtime/base/result.h"
#include "runtime/net/head.h"
#include "runtime/net/head_parser.h"

namespace policyc::net {

struct BodyStep {
  std::size_t consumed = 0;  // none: more input is needed
  std::string_view piece{};  // within the input
};

// Finds a body's bytes within its framing. Chunk extensions are dropped.
class BodyReader {
 public:
  static BodyReader of_length(std::uint64_t length);
  static BodyReader of_chunks(const Syntax& syntax);
  static BodyReader until_close();

  // `input` starts with what the call before did not consume.
  Result<BodyStep> read(std::string_view input);
  // Fails unless that is how this body ends.
  Result<> end_of_input();
  [[nodiscard]] bool is_done() const { return stage_ == Stage::done; }
  [[nodiscard]] const Fields& trailers() const { return trailers_; }

 private:
  enum class Stage : std::uint8_t { sized, open, chunk_line, chunk, chunk_end, trailers, done };

  explicit BodyReader(Stage stage) : stage_(stage) {}
  BodyStep read_counted(std::string_view input, Stage next);
  Result<BodyStep> read_chunk_line(std::string_view input);
  Result<BodyStep> read_chunk_end(std::string_view input);
  Result<BodyStep> read_trailers(std::string_view input);

  Stage stage_;
  Syntax syntax_;
  std::uint64_t left_ = 0;
  std::size_t scanned_ = 0;
  Fields trailers_;
};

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
