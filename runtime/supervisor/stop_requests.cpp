#include "runtime/supervisor/stop_requests.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cstring>

namespace policyc::supervisor {

StopRequests::StopRequests() {
  // A suspended supervisor would keep no deadline, and a failed write is handled where it happens.
  for (const int ignored : {SIGTSTP, SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ}) {
    static_cast<void>(std::signal(ignored, SIG_IGN));
  }
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
}

Result<> StopRequests::defer_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int held : {SIGINT, SIGTERM, SIGQUIT, stop_signal, stop_and_preserve_signal}) {
    sigaddset(&signals, held);
  }
  // Under nohup it stays ignored.
  struct sigaction hangup{};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
    sigaddset(&signals, SIGHUP);

  sigprocmask(SIG_BLOCK, &signals, nullptr);
  signals_.reset(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) return fail_errno("cannot watch for signals");
  return {};
}

void StopRequests::release() {
  check();
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, stop_signal);
  sigdelset(&signals, stop_and_preserve_signal);
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
}

const std::optional<std::string>& StopRequests::check() {
  for (signalfd_siginfo received{}; read(signals_.get(), &received, sizeof received) > 0;) {
    const auto signal = static_cast<int>(received.ssi_signo);
    preserve_ = preserve_ || signal == stop_and_preserve_signal;
    if (cause_) continue;
    cause_ = signal == stop_signal || signal == stop_and_preserve_signal
                 ? "it was stopped by `policyrun stop`"
                 : fmt::format("the runtime got SIG{}", sigabbrev_np(signal));
  }
  return cause_;
}

}  // namespace policyc::supervisor
