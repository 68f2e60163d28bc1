#include "runtime/base/result.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "runtime/base/console.h"

namespace policyc {

std::string Error::text() const {
  return remedy.empty() ? message : fmt::format("{}{}{}", message, before_remedy, remedy);
}

Failure make_failure(fmt::string_view format, fmt::format_args arguments) {
  return Failure(Error{fmt::vformat(format, arguments)});
}

Failure make_system_failure(fmt::string_view format, fmt::format_args arguments) {
  const int code = errno;
  return Failure(Error{fmt::vformat(format, arguments) + ": " + std::strerror(code), code});
}

Failure of_kind(ErrorKind kind, Failure failure) {
  failure.error().kind = kind;
  return failure;
}

Failure with_remedy(Failure failure, std::string remedy) {
  failure.error().remedy = std::move(remedy);
  return failure;
}

Failure with_advice(Failure failure, std::string remedy) {
  failure.error().before_remedy = "; ";
  return with_remedy(std::move(failure), std::move(remedy));
}

void broken_invariant(std::string_view what) {
  print_err(fmt::format("internal error: {}\n", what));
  std::abort();
}

}  // namespace policyc
