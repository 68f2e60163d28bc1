#include "runtime/base/result.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "runtime/base/console.h"

namespace policyc {

Failure make_failure(fmt::string_view format, fmt::format_args arguments) {
  return Failure(Error{fmt::vformat(format, arguments)});
}

Failure make_system_failure(fmt::string_view format, fmt::format_args arguments) {
  const int code = errno;
  return Failure(Error{fmt::vformat(format, arguments) + ": " + std::strerror(code), code});
}

void broken_invariant(std::string_view what) {
  print_err(fmt::format("internal error: {}\n", what));
  std::abort();
}

}  // namespace policyc
