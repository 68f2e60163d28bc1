// One part of a compiled policy, on its own.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/tools/compile.h"

namespace policyc {

struct EmitTarget {
  std::string_view name;
  Result<std::string> (*emit)(const CompiledPolicy&, Architecture);
  bool is_exact_bytes = false;  // for programs: not safe to show on a terminal
};

std::span<const EmitTarget> emit_targets();

}  // namespace policyc
