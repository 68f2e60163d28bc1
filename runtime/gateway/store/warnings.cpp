#include "runtime/gateway/store/warnings.h"

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <poll.h>
#include <unistd.h>
#include <climits>
#include "runtime/base/console.h"
#include "runtime/base/text.h"
#include "runtime/gateway/store/event_log.h"

namespace policyc::gateway {
namespace {

struct Warnings {
  std::mutex mutex;
  bool is_deferring = false;
  std::vector<std::string> deferred;
};

Warnings& warnings() {
  static Warnings only;
  return only;
}

}  // namespace

void warn(std::string message) {
  log_event("warning", {{"message", printable(message)}});
  const std::scoped_lock lock(warnings().mutex);
  if (warnings().is_deferring) {
    warnings().deferred.push_back(std::move(message));
  } else if (pollfd errors{STDERR_FILENO, POLLOUT, 0}; poll(&errors, 1, 0) > 0) {
    // A pipe that has room takes this much at once, so a reader that stalls blocks nobody.
    print_error("policygate", shortened(message, PIPE_BUF / 2));
  }
}

void warn_if_failed(const Result<>& result) {
  if (!result) warn(result.error().text());
}

DeferredWarnings::DeferredWarnings() {
  const std::scoped_lock lock(warnings().mutex);
  warnings().is_deferring = true;
}

DeferredWarnings::~DeferredWarnings() {
  const std::scoped_lock lock(warnings().mutex);
  warnings().is_deferring = false;
  for (const std::string& message : std::exchange(warnings().deferred, {}))
    print_error("policygate", message);
}

}  // namespace policyc::gateway
