// The protocol's framing: headers, an empty line, and as many bytes as Content-Length says.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "runtime/base/json.h"
#include "runtime/base/units.h"

namespace policyc::compiler::lsp {

inline constexpr Size header_size_limit{8192};
// The largest policy fits even if JSON spells each of its bytes with six.
inline constexpr Size message_size_limit = mebibytes(32);

class Transport {
 public:
  Transport(int input, int output) : input_(input), output_(output) {}

  // A message's bytes, or none when the input ends between messages. A message beyond the limit is
  // skipped, and fails with system_code EFBIG. After any other failure the next cannot be found.
  Result<std::optional<std::string>> receive();
  [[nodiscard]] bool has_input() const;
  [[nodiscard]] Result<> send(Json::Object message) const;

 private:
  Result<bool> read_more();
  Result<std::optional<std::uint64_t>> read_header();

  int input_;
  int output_;
  std::string unread_;
};

}  // namespace policyc::compiler::lsp
