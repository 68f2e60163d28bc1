// Finds a body's bytes within its framing. Chunk extensions are dropped.
#pragma once

#include "runtime/net/field_section.h"

namespace policyc::net {

struct BodyStep {
  std::size_t consumed = 0;  // none: more input is needed
  std::string_view piece{};  // within the input
};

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

}  // namespace policyc::net
