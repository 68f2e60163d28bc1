#include "runtime/sandbox/gvisor/guest.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <tuple>

#include "runtime/sandbox/gvisor/launch_task.h"
#include "runtime/sandbox/identity.h"
#include "runtime/sandbox/privileges.h"
#include "runtime/base/packet.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr Duration boot_patience = seconds(60);

// runsc must be root. It becomes so in namespaces of its own, where the kernel locks the
// restrictions of the job's mounts, and where it has no rights over the job's network.
Result<> become_runsc(const RunscFlags& flags, const Limits& limits, const Cgroup& cgroup, int link,
                      int log) {
  if (dup2(link, STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
    return fail_errno("cannot pass a descriptor to runsc");
  if (close_range(STDERR_FILENO + 1, ~0U, 0) != 0)
    return fail_errno("cannot keep the sandbox's descriptors from runsc");
  // gVisor opens several descriptors for each mount, and each growth of a threaded process's table
  // stalls it for some 20 ms. With a high one inherited, the table starts large.
  fcntl(STDERR_FILENO, F_DUPFD, 1000);
  TRY(leave_session_keyring());
  TRY(set_process_limits(limits, cgroup, true));
  if (prctl(PR_SET_DUMPABLE, 1) != 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return fail_errno("cannot make a user namespace for runsc");
  }
  TRY(rename_self(job_id_inside, 0));
  std::vector<std::string> command = flags.arguments;
  command.insert(command.begin(), "runsc");
  command.insert(command.end(), {"run", "--bundle=/", "job"});
  std::array<char*, 1> no_environment{};
  execve("/runsc", as_argument_vector(command).data(), no_environment.data());
  return fail_errno("cannot start runsc");
}

}  // namespace

Result<> Guest::boot(const Cgroup& cgroup) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  launcher_ = std::move(ours);
  log_ = TRY(open_file("/log", O_RDWR | O_CREAT | O_APPEND, 0600));
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start runsc");
  if (child == 0) {
    const auto failed = become_runsc(host_.runsc.flags, plan_.bundle.limits, cgroup,
                                     theirs.descriptor(), log_.get());
    std::ignore = write_all(STDERR_FILENO, failed.error().message);
    _exit(1);
  }
  runsc_ = TRY(open_process(child));
  sources_ = {};

  // The job's streams go by message, so that nothing runsc prints can pass for the job's.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    TRY(launcher_.send_descriptor(Signal::handed, stream));
  auto [listening, calling] = TRY(make_packet_sockets());
  denied_calls_ = std::move(listening);
  TRY(launcher_.send_descriptor(Signal::listener, calling.get()));
  if (chroot(job_tree) != 0 || chdir("/") != 0) return fail_errno("cannot enter the job's root");
  return {};
}

Result<> Guest::expect(Signal signal) const {
  std::array<pollfd, 2> watched{{{launcher_.descriptor(), POLLIN, 0}, {runsc_.get(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), static_cast<int>(boot_patience.milliseconds)) <= 0)
    return fail("gVisor did not start within {}", to_string(boot_patience));
  if (watched[0].revents != 0) {
    const auto message = launcher_.expect(signal);
    if (message) return {};
    if ((watched[0].revents & POLLHUP) == 0 || message.error().system_code != EPIPE)
      return Failure(message.error());
  }
  wait_readable(runsc_.get(), seconds(5));
  std::string said(500, '\0');
  said.resize(
      static_cast<std::size_t>(std::max(pread(log_.get(), said.data(), said.size(), 0), 0L)));
  return fail("runsc failed: {}", said.empty() ? "it gave no reason" : printable(trim(said)));
}

Result<> Guest::wait_until_ready() const { return expect(Signal::sealed); }

Result<Fd> Guest::start() {
  TRY(launcher_.send(Signal::start));
  TRY(expect(Signal::started));
  *host_.peak_processes = 1;
  return std::move(denied_calls_);
}

Result<> Guest::attend(const Channel& supervisor) const {
  const Limits& limits = plan_.bundle.limits;
  const std::int64_t started = monotonic_time().milliseconds;
  const auto elapsed = [started] { return monotonic_time().milliseconds - started; };
  while (elapsed() < longest_life(limits).milliseconds) {
    std::array<pollfd, 3> watched{{{supervisor.descriptor(), POLLIN, 0},
                                   {launcher_.descriptor(), POLLIN, 0},
                                   {runsc_.get(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), 200) < 0 && errno != EINTR)
      return fail_errno("cannot wait");
    if (watched[0].revents != 0) {
      const Message order = TRY(supervisor.receive());
      TRY(launcher_.send(order.signal, order.value));
    }
    if (watched[1].revents == 0) {
      if (watched[2].revents != 0) return {};
      continue;
    }
    Message message = TRY(launcher_.receive());
    if (message.signal == Signal::processes) {
      *host_.peak_processes =
          std::max(host_.peak_processes->load(), static_cast<std::uint64_t>(message.value));
      continue;
    }
    if (message.signal == Signal::ended || message.signal == Signal::emptied)
      message.text = std::to_string(elapsed());
    // The supervisor judges the message, but gets no descriptor from inside gVisor.
    TRY(supervisor.send(message.signal, message.value, message.text));
    if (message.signal == Signal::emptied) return {};
  }
  return {};
}

}  // namespace policyc::sandbox
