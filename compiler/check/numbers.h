// Number literals and their units.
#pragma once

#include <expected>
#include <string_view>

#include "compiler/check/value.h"
#include "compiler/diagnostics/diagnostic.h"

namespace policyc::compiler {

// An integer, decimal, size or duration, exactly: "0x10", "0.5", "1.5 GiB", "30s".
std::expected<Value, Diagnostic> parse_number(std::string_view text, Span span);

}  // namespace policyc::compiler
