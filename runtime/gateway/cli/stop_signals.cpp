#include "runtime/gateway/cli/stop_signals.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <csignal>

namespace policyc::gateway {
namespace {

// It stays open, since a second signal may come at any time.
int stop_event = -1;

void note_signal(int number) {
  const int saved = errno;
  if (number != SIGPIPE) eventfd_write(stop_event, 1);
  errno = saved;
}

bool is_ignored(int number) {
  struct sigaction action{};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

// A handler, because a blocked or ignored signal would stay so in every program that is started.
Result<Fd> watch_for_stop_signals() {
  stop_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (stop_event < 0) return fail_errno("cannot make an event");
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = note_signal;
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGPIPE}) {
    if (number == SIGHUP && is_ignored(number)) continue;  // under nohup
    sigaction(number, &action, nullptr);
    sigaddset(&handled, number);
  }
  pthread_sigmask(SIG_UNBLOCK, &handled, nullptr);
  Fd copy(fcntl(stop_event, F_DUPFD_CLOEXEC, 0));
  if (!copy) return fail_errno("cannot make an event");
  return copy;
}

}  // namespace policyc::gateway
