#include "compiler/diagnostics/explanations.h"

#include <array>
#include <utility>

namespace policyc::compiler {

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
