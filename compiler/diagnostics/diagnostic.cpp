#include "compiler/diagnostics/diagnostic.h"

#include <algorithm>
#include <array>
#include <utility>

namespace policyc::compiler {
namespace {

struct CodeEntry {
  std::string_view name;
  Severity severity;
};

constexpr std::array code_table{
#define DIAGNOSTIC(identifier, name, severity, explanation) CodeEntry{name, Severity::severity},
#include "compiler/diagnostics/codes.def"
#undef DIAGNOSTIC
};

}  // namespace

std::string_view name_of(Code code) { return code_table.at(std::to_underlying(code)).name; }

Severity severity_of(Code code) { return code_table.at(std::to_underlying(code)).severity; }

bool has_errors(const Diagnostics& diagnostics) {
  return std::ranges::any_of(diagnostics, [](const Diagnostic& diagnostic) {
    return severity_of(diagnostic.code) == Severity::error;
  });
}

std::vector<Code> all_codes() {
  return {
#define DIAGNOSTIC(identifier, name, severity, explanation) Code::identifier,
#include "compiler/diagnostics/codes.def"
#undef DIAGNOSTIC
  };
}

std::string_view explanation_of(Code code) {
  static constexpr std::array explanations{
#define DIAGNOSTIC(identifier, name, severity, explanation) std::string_view(explanation),
#include "compiler/diagnostics/codes.def"
#undef DIAGNOSTIC
  };
  return explanations.at(std::to_underlying(code));
}

}  // namespace policyc::compiler
