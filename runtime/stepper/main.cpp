// A session's first process: see link/stepper_link.h. One loop relays between the host and the
// tasks.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <map>

#include "runtime/base/console.h"
#include "runtime/stepper/keeper.h"
#include "runtime/stepper/task.h"
#include "runtime/stepper/work.h"

namespace policyc::stepper {
namespace {

constexpr int not_started_status = 126;

class Stepper {
 public:
  explicit Stepper(Fd host) : host_(std::move(host), mebibytes(1024)) {}

  // Returns once the host says `quit`.
  Result<> run() {
    while (true) {
      std::vector<pollfd> watched{{host_.descriptor(), POLLIN, 0}};
      for (const auto& [number, task] : tasks_)
        std::ranges::copy(task.wanted(), std::back_inserter(watched));
      if (ppoll(watched.data(), watched.size(), nullptr, nullptr) < 0 && errno != EINTR)
        return fail_errno("cannot wait");
      attend_tasks(std::span(watched).subspan(1));
      if (watched[0].revents != 0 && !TRY(obey_host())) return {};
      TRY(host_.flush(Blocking::yes));
    }
  }

 private:
  void attend_tasks(std::span<const pollfd> seen) {
    for (auto entry = tasks_.begin(); entry != tasks_.end();
         seen = seen.subspan(Task::watched_count)) {
      auto& [number, task] = *entry;
      if (task.attend(seen)) {
        ++entry;
        continue;
      }
      int status = 0;
      waitpid(task.keeper(), &status, 0);
      if (status != 0) kill_strays();
      task.end_if_running();
      queue(host_, Signal::gone, number);
      entry = tasks_.erase(entry);
    }
  }

  // A keeper that was killed has left its processes to us.
  void kill_strays() const {
    const auto is_keeper = [&](pid_t child) {
      return std::ranges::any_of(tasks_,
                                 [&](const auto& entry) { return entry.second.keeper() == child; });
    };
    while (true) {
      std::vector<pid_t> strays = own_children();
      std::erase_if(strays, is_keeper);
      if (strays.empty()) return;
      for (const pid_t stray : strays) kill(stray, SIGKILL);
      for (const pid_t stray : strays) waitpid(stray, nullptr, __WALL);
    }
  }

  // False after `quit`.
  Result<bool> obey_host() {
    TRY(host_.receive(Blocking::no));
    while (const auto frame = TRY(host_.next())) {
      const auto signal = static_cast<Signal>(frame->kind);
      if (signal == Signal::quit) return false;
      if (signal == Signal::start) {
        start(frame->number, TRY(decode_spec(frame->bytes)));
      } else if (const auto task = tasks_.find(frame->number); task != tasks_.end()) {
        task->second.obey(signal, frame->bytes);
      }
    }
    return true;
  }

  void start(std::uint32_t number, const TaskSpec& spec) {
    const auto close_others = [this] {
      close(host_.descriptor());
      for (auto& [other, task] : tasks_) task.close_descriptors();
    };
    const Result<> started =
        tasks_.try_emplace(number, host_, number).first->second.start(spec, close_others);
    if (started) return;
    tasks_.erase(number);
    queue(host_, Signal::error, number, started.error().message + "\n");
    queue(host_, Signal::ended, number, std::to_string(W_EXITCODE(not_started_status, 0)));
    queue(host_, Signal::gone, number);
  }

  FrameLink host_;
  std::map<std::uint32_t, Task> tasks_;
};

Result<> serve() {
  // So that a step's `pkill` or `kill -1` ends neither this process nor a keeper.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  adopt_orphans();
  return Stepper(TRY(connect_to_loopback(host_address, host_port))).run();
}

}  // namespace
}  // namespace policyc::stepper

int main() {
  const policyc::Result<> served = policyc::stepper::serve();
  // The host closes the connection when it stops the session, and has its own account of why.
  const int cause = served ? 0 : served.error().system_code;
  if (!served && cause != EPIPE && cause != ECONNRESET)
    policyc::print_err("policyc-stepper: " + served.error().message + "\n");
  return served ? 0 : 1;
}
