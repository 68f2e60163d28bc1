// Where a part of a policy was written, and why.
#pragma once

#include <string>

#include "compiler/diagnostics/span.h"

namespace policyc::compiler {

struct Origin {
  Span span{};
  // "team.policy:12", relative to the compiled file's folder, or "std.base:7". Empty for a default.
  std::string location{};
  std::string reason{};  // the text after `because`

  [[nodiscard]] bool is_written() const { return span.source != SourceId::none; }
};

template <typename T>
struct Setting {
  T value{};
  Origin origin{};
};

}  // namespace policyc::compiler
