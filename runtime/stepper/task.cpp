#include "runtime/stepper/task.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "runtime/base/packet.h"
#include "runtime/base/text.h"
#include "runtime/stepper/keeper.h"

namespace policyc::stepper {
namespace {

constexpr std::array stream_signals{Signal::output, Signal::error, Signal::results};
constexpr std::size_t results_stream = 2;
// More than the largest pipe holds, so that a process which goes on writing cannot hold up the end.
constexpr std::size_t chunks_in_a_drain = 40;
constexpr char end_of_terminal_input = '\4';

Result<Fd> copy_of(const Fd& original) {
  Fd copy(fcntl(original.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) return fail_errno("cannot copy a descriptor");
  return copy;
}

// Only our own end does not block.
Result<Fd> make_pipe(Fd& ours, bool we_read) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  ours.reset(ends.at(we_read ? 0 : 1));
  fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  return Fd(ends.at(we_read ? 1 : 0));
}

}  // namespace

Result<std::array<Fd, 4>> Task::open_pipes(bool has_results) {
  std::array<Fd, 4> theirs;
  theirs[0] = TRY(make_pipe(input_, false));
  for (std::size_t stream = 0; stream < (has_results ? 3U : 2U); ++stream)
    theirs.at(stream + 1) = TRY(make_pipe(streams_.at(stream), true));
  return theirs;
}

Result<std::array<Fd, 4>> Task::open_terminal(std::uint64_t size) {
  is_terminal_ = true;
  input_ = TRY(open_file("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK));
  int is_locked = 0;
  unsigned number = 0;
  if (ioctl(input_.get(), TIOCSPTLCK, &is_locked) != 0 ||
      ioctl(input_.get(), TIOCGPTN, &number) != 0)
    return fail_errno("cannot open a terminal");
  streams_[0] = TRY(copy_of(input_));
  resize(size);
  std::array<Fd, 4> theirs;
  theirs[0] = TRY(open_file(fmt::format("/dev/pts/{}", number), O_RDWR | O_NOCTTY));
  theirs[1] = TRY(copy_of(theirs[0]));
  theirs[2] = TRY(copy_of(theirs[0]));
  return theirs;
}

void Task::resize(std::uint64_t size) const {
  const winsize window{.ws_row = static_cast<std::uint16_t>(size >> 16),
                       .ws_col = static_cast<std::uint16_t>(size)};
  if (is_terminal_) ioctl(streams_[0].get(), TIOCSWINSZ, &window);
}

Result<> Task::start(const TaskSpec& spec, const std::function<void()>& close_others) {
  credit_ = spec.credit;
  auto theirs = TRY(spec.terminal_size != 0
                        ? open_terminal(spec.terminal_size)
                        : open_pipes(spec.work == Work::interpreter || spec.work == Work::read));
  auto [ours, keepers] = TRY(make_packet_sockets());
  orders_ = std::move(ours);
  keeper_ = fork();
  if (keeper_ < 0) return fail_errno("cannot start a process");
  if (keeper_ > 0) return {};
  close_others();
  keep_task(spec, std::move(theirs), keepers);
}

void Task::close_descriptors() {
  orders_.reset();
  input_.reset();
  streams_ = {};
}

void Task::obey(Signal signal, const std::string& bytes) {
  const auto number = [&] { return parse_unsigned(bytes).value_or(0); };
  if (signal == Signal::signal || signal == Signal::kill) {
    const int order = signal == Signal::kill ? kill_all_order : static_cast<int>(number());
    send(orders_.get(), &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT);
    // The job may have stopped it.
    kill(keeper_, SIGCONT);
  }
  if (signal == Signal::resize) resize(number());
  if (signal == Signal::credit) credit_ = number();
  if (signal == Signal::input) pending_input_ += bytes;
  if (signal == Signal::input && !bytes.empty())
    is_within_line_ = !bytes.ends_with('\n') && !bytes.ends_with('\r');
  if (signal == Signal::end_input && is_terminal_) {
    // Within a line, the first one only passes that line on.
    if (std::exchange(is_within_line_, false)) pending_input_ += end_of_terminal_input;
    pending_input_ += end_of_terminal_input;
  }
  if (signal == Signal::end_input && !is_terminal_) ends_input_ = true;
  feed_input();
}

void Task::feed_input() {
  if (input_ && !pending_input_.empty()) {
    const ssize_t written = write(input_.get(), pending_input_.data(), pending_input_.size());
    if (written > 0) pending_input_.erase(0, static_cast<std::size_t>(written));
    if (written < 0 && errno != EAGAIN) input_.reset();
  }
  if (!input_) pending_input_.clear();
  if (ends_input_ && pending_input_.empty()) input_.reset();
}

std::array<pollfd, Task::watched_count> Task::wanted() const {
  const auto reading = [&](const Fd& stream) {
    return pollfd{credit_ > 0 || has_ended_ ? stream.get() : -1, POLLIN, 0};
  };
  return {reading(streams_[0]), reading(streams_[1]), reading(streams_[2]),
          pollfd{pending_input_.empty() ? -1 : input_.get(), POLLOUT, 0},
          pollfd{orders_.get(), POLLIN, 0}};
}

// False if there was nothing.
bool Task::pass_on(std::size_t stream, std::uint64_t most) {
  Fd& source = streams_.at(stream);
  if (!source || most == 0) return false;
  std::array<char, chunk_size> buffer;  // NOLINT(*-member-init): only what is read is used
  const ssize_t length = read(source.get(), buffer.data(), std::min(most, buffer.size()));
  if (length == 0 || (length < 0 && errno != EAGAIN)) source.reset();
  if (length <= 0) return false;
  const auto size = static_cast<std::size_t>(length);
  credit_ -= std::min(credit_, size);
  if (!has_ended_) queue(host_, stream_signals.at(stream), number_, {buffer.data(), size});
  return true;
}

void Task::drain(std::size_t streams) {
  for (std::size_t stream = 0; stream < streams; ++stream) {
    for (std::size_t chunk = 0; chunk < chunks_in_a_drain && pass_on(stream, chunk_size);) ++chunk;
  }
}

void Task::end(int status) {
  drain(streams_.size());
  has_ended_ = true;
  input_.reset();
  queue(host_, Signal::ended, number_, std::to_string(status));
}

void Task::end_if_running() {
  if (!has_ended_) end(SIGKILL);
}

bool Task::attend(std::span<const pollfd> seen) {
  for (std::size_t stream = 0; stream < results_stream; ++stream) {
    if (seen[stream].revents != 0) pass_on(stream, has_ended_ ? chunk_size : credit_);
  }
  // What a cell printed must reach the host before the word that it is done.
  if (seen[results_stream].revents != 0) {
    std::array<char, chunk_size> buffer;  // NOLINT(*-member-init): only what is read is used
    const ssize_t length = read(streams_[results_stream].get(), buffer.data(), buffer.size());
    if (length <= 0) streams_[results_stream].reset();
    drain(results_stream);
    if (length > 0 && !has_ended_)
      queue(host_, Signal::results, number_, {buffer.data(), static_cast<std::size_t>(length)});
  }
  if (seen[3].revents != 0) feed_input();
  if (seen[4].revents == 0) return true;
  int status = 0;
  const ssize_t length = recv(orders_.get(), &status, sizeof status, 0);
  if (length == sizeof status) end(status);
  // A keeper that left an order unread gives this error once, before its status.
  return length == sizeof status || (length < 0 && errno == ECONNRESET);
}

}  // namespace policyc::stepper
