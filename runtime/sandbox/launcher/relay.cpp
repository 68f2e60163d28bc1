#include "runtime/sandbox/launcher/relay.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/guest/entry_program.h"
#include "runtime/sandbox/guest/launcher_terms.h"
#include "runtime/sandbox/guest/privileges.h"

namespace policyc::sandbox {
namespace {

constexpr Duration boot_patience = seconds(60);

Failure failure_of(std::string_view kernel) {
  wait_readable(kernel_process_descriptor, seconds(5));
  std::string said(500, '\0');
  const ssize_t length = pread(kernel_log_descriptor, said.data(), said.size(), 0);
  said.resize(static_cast<std::size_t>(std::max(length, 0L)));
  return fail("{} failed: {}", kernel, said.empty() ? "it gave no reason" : printable(trim(said)));
}

Result<> await(const GuestChannel& inner, GuestSignal signal, std::string_view kernel) {
  std::array<pollfd, 2> watched{
      {{inner.descriptor(), POLLIN, 0}, {kernel_process_descriptor, POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), static_cast<int>(boot_patience.count())) <= 0)
    return fail("{} did not start within {}", kernel, to_string(boot_patience));
  if (watched[0].revents == 0) return failure_of(kernel);
  const auto message = inner.expect(signal);
  if (message) return {};
  const bool has_gone = (watched[0].revents & POLLHUP) != 0 && message.error().system_code == EPIPE;
  return has_gone ? failure_of(kernel) : Failure(message.error());
}

// Until no process is left. The supervisor judges the messages, but gets no descriptor from inside.
Result<> pass_messages(const GuestChannel& supervisor, const GuestChannel& inner, JobClock clock) {
  // The latest figures wait until the supervisor has room, so that a suspended one cannot block
  // this loop.
  std::map<GuestSignal, GuestMessage> unsent;
  const auto send_figures = [&]() -> Result<> {
    for (const auto& [kind, figure] : std::exchange(unsent, {}))
      TRY(supervisor.send(kind, figure.value, figure.text));
    return {};
  };
  while (!clock.has_run_out()) {
    const short wanted = unsent.empty() ? POLLIN : POLLIN | POLLOUT;
    std::array<pollfd, 3> watched{{{supervisor.descriptor(), wanted, 0},
                                   {inner.descriptor(), POLLIN, 0},
                                   {kernel_process_descriptor, POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), 200) < 0 && errno != EINTR)
      return fail_errno("cannot wait");
    if ((watched[0].revents & POLLOUT) != 0) TRY(send_figures());
    if ((watched[0].revents & ~POLLOUT) != 0) {
      const GuestMessage order = TRY(supervisor.receive());
      if (order.kind == GuestSignal::begin) {
        clock.begin();
      } else {
        TRY(inner.send(order.kind, order.value));
      }
    }
    if (watched[1].revents == 0) {
      if (watched[2].revents != 0) return {};
      continue;
    }
    GuestMessage message = TRY(inner.receive());
    if (message.kind == GuestSignal::processes || message.kind == GuestSignal::usage) {
      unsent[message.kind] = {message.kind, message.value, std::move(message.text)};
      continue;
    }
    if (message.kind == GuestSignal::ended || message.kind == GuestSignal::emptied)
      message.text = clock.elapsed_text();
    TRY(send_figures());
    TRY(supervisor.send(message.kind, message.value, message.text));
    if (message.kind == GuestSignal::emptied) return {};
  }
  return {};
}

}  // namespace

Result<> relay(const GuestChannel& supervisor, std::string_view kernel) {
  TRY(protect_first_process());
  const GuestChannel inner{Fd(inner_channel_descriptor)};
  GuestTask task = TRY(receive_task(supervisor)).task;
  // The job's streams go by message, so that nothing that kernel prints can pass for the job's.
  auto [refused_calls, calling] = TRY(make_packet_sockets());
  TRY(send_task(inner, encode_task(task),
                {{STDIN_FILENO, STDIN_FILENO},
                 {STDOUT_FILENO, STDOUT_FILENO},
                 {STDERR_FILENO, STDERR_FILENO},
                 {shared_descriptor, calling.get()}}));
  calling.reset();
  TRY(await(inner, GuestSignal::ready, kernel));
  if (task.program.empty()) task = TRY(receive_task(supervisor)).task;
  TRY(enter_workdir(task));
  const EntryFile entry = TRY(EntryFile::open(task.program));
  TRY(supervisor.send_descriptor(GuestSignal::ready, entry.descriptor()));
  const GuestMessage start = TRY(supervisor.expect(GuestSignal::start));
  TRY(entry.check_unchanged());
  TRY(send_task(inner, encode_task({.program = task.program, .arguments = task.arguments}), {}));
  TRY(await(inner, GuestSignal::started, kernel));
  TRY(entry.check_unchanged());
  TRY(supervisor.send_descriptor(GuestSignal::started, refused_calls.get()));
  close_range(0, shared_descriptor, 0);
  return pass_messages(supervisor, inner, JobClock(task.limits, start));
}

}  // namespace policyc::sandbox
