// The texts that spans point into.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/diagnostics/span.h"

namespace policyc::compiler {

// Both count from 1. Columns count characters, so a tab is one.
struct Position {
  std::uint32_t line = 1;
  std::uint32_t column = 1;
  bool operator==(const Position&) const = default;
};

// The views it returns stay valid while it lives, even if it is moved or added to. A text may be
// invalid UTF-8, end its lines with CRLF, and start with a byte-order mark, which takes no column.
// A span that runs past the end of its text is cut to fit.
class Sources {
 public:
  Sources();
  Sources(Sources&& other) noexcept;
  Sources& operator=(Sources&& other) noexcept;
  ~Sources();

  // `name` is what diagnostics call the text.
  SourceId add(std::string_view name, std::string_view text);

  [[nodiscard]] std::optional<SourceId> find(std::string_view wanted) const;
  [[nodiscard]] std::string_view name(SourceId source) const;
  [[nodiscard]] std::string_view text(SourceId source) const;
  [[nodiscard]] std::string_view text(Span span) const;

  // These three describe where `span` begins, in time logarithmic in the size of the text.
  [[nodiscard]] std::uint32_t line(Span span) const;
  [[nodiscard]] Position position(Span span) const;
  [[nodiscard]] Span whole_line(Span span) const;  // without its line ending

 private:
  struct Buffers;  // keeps LLVM out of this header
  std::unique_ptr<Buffers> buffers_;
};

}  // namespace policyc::compiler
