// One part of a compiled policy, on its own.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/driver/compile.h"

namespace policyc::compiler {

struct Emitted {
  std::string bytes;
  std::vector<std::string> warnings{};
};

// A target that holds a filter fails unless the filter is proved.
struct EmitTarget {
  std::string_view name;
  Result<Emitted> (*emit)(const CompiledPolicy&, Architecture);
  bool is_exact_bytes = false;  // for programs: not safe to show on a terminal
};

std::span<const EmitTarget> emit_targets();

}  // namespace policyc::compiler
