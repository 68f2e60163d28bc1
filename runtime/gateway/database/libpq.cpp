#include "runtime/gateway/database/libpq.h"

#include <dlfcn.h>

namespace policyc::gateway::cluster {
namespace {

Result<Libpq> load_libpq() {
  void* library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    return with_advice(fail("a cluster needs libpq: {}", dlerror()), "install Debian's libpq5");
  Libpq functions;
  // NOLINTBEGIN(*-macro-usage,*-macro-parentheses)
#define POLICYC_FIND(name) \
  functions.name = reinterpret_cast<decltype(&::name)>(dlsym(library, #name));
  POLICYC_LIBPQ_FUNCTIONS(POLICYC_FIND)
#undef POLICYC_FIND
  // NOLINTEND(*-macro-usage,*-macro-parentheses)
  return functions;
}

}  // namespace

const Result<Libpq>& libpq() {
  static const Result<Libpq> loaded = load_libpq();
  return loaded;
}

}  // namespace policyc::gateway::cluster
