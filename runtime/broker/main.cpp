// policyc-broker: the only program that reads a job's requests. See link/broker_link.h.
#include <malloc.h>
#include <unistd.h>

#include <csignal>

#include "runtime/base/console.h"
#include "runtime/broker/control.h"

namespace policyc::broker {
namespace {

constexpr Size task_size_limit = mebibytes(64);

Result<> serve() {
  // Buffers come and go with each read, and must not go back to the kernel each time.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR) return fail_errno("cannot ignore SIGPIPE");
  const BrokerTask task =
      TRY(within("the task", parse_broker_task(TRY(read_all(STDIN_FILENO, task_size_limit)))));
  return run_broker(task);
}

}  // namespace
}  // namespace policyc::broker

int main() {
  const policyc::Result<> served = policyc::broker::serve();
  if (!served) policyc::print_error("policyc-broker", served.error().message);
  return 1;
}
