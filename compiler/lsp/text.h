// Between the compiler's byte offsets and the protocol's lines and UTF-16 columns.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/json.h"

namespace policyc::compiler::lsp {

// Byte offsets into a Text; `end` is exclusive.
struct Extent {
  std::size_t begin = 0;
  std::size_t end = 0;
};

class Text {
 public:
  explicit Text(std::string_view saved);

  // As the compiler sees it, without a byte-order mark and CRLF. Offsets refer to this.
  [[nodiscard]] std::string_view plain() const { return plain_; }
  [[nodiscard]] std::string_view at(Extent extent) const;
  // A place beyond its line, or beyond the text, is that one's end.
  [[nodiscard]] std::size_t offset(std::size_t line, std::size_t column) const;
  [[nodiscard]] Json position(std::size_t offset) const;
  [[nodiscard]] Json range(Extent extent) const;
  // With the byte-order mark.
  [[nodiscard]] Json whole_range() const;

 private:
  [[nodiscard]] std::size_t first_column(std::size_t line) const;

  std::string plain_;
  bool has_mark_;
  std::vector<std::size_t> line_starts_{0};
};

}  // namespace policyc::compiler::lsp
