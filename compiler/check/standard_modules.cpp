#include "compiler/check/modules.h"

namespace policyc::compiler {

std::span<const StandardModule> standard_modules() {
  static constexpr StandardModule modules[] = {
#include "standard_modules.inc"
  };
  return modules;
}

}  // namespace policyc::compiler
