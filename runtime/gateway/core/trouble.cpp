#include "runtime/gateway/core/trouble.h"

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/console.h"

namespace policyc::gateway {
namespace {

struct Troubles {
  std::mutex mutex;
  bool is_deferring = false;
  std::vector<std::string> deferred;
};

Troubles& troubles() {
  static Troubles only;
  return only;
}

}  // namespace

void print_trouble(const Result<>& result) {
  if (result) return;
  const std::scoped_lock lock(troubles().mutex);
  if (troubles().is_deferring) {
    troubles().deferred.push_back(result.error().message);
  } else {
    print_error("policygate", result.error().message);
  }
}

DeferredTroubles::DeferredTroubles() {
  const std::scoped_lock lock(troubles().mutex);
  troubles().is_deferring = true;
}

DeferredTroubles::~DeferredTroubles() {
  const std::scoped_lock lock(troubles().mutex);
  troubles().is_deferring = false;
  for (const std::string& message : std::exchange(troubles().deferred, {}))
    print_error("policygate", message);
}

}  // namespace policyc::gateway
