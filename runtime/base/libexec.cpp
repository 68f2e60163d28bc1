#include "runtime/base/libexec.h"

#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc {

Result<std::string> libexec_path(std::string_view file) {
  return fmt::format("{}/libexec/policyc/{}", parent_path(TRY(program_folder())), file);
}

Result<std::string> find_helper_program(std::string_view name) {
  std::string program = TRY(libexec_path(fmt::format("policyc-{}", name)));
  if (access(program.c_str(), X_OK) != 0)
    return fail_errno("the {} {} is unavailable", name, program);
  return program;
}

}  // namespace policyc
