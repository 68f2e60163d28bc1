#include "runtime/sandbox/microvm/agent/agent.h"

#include <fcntl.h>
#include <linux/random.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/linux/loopback.h"
#include "runtime/sandbox/microvm/agent/guest_launch.h"

namespace policyc::sandbox {
namespace {

constexpr Tunnel::Terms agent_terms{setup_size_limit.bytes, SIZE_MAX};
constexpr Duration report_interval{250};
constexpr std::size_t datagram_lane_limit = 64;
constexpr int file_requests_in_a_turn = 16;

// Every restored guest starts with the same random state.
Result<> reseed(std::string_view seed) {
  const int length = static_cast<int>(seed.size());
  const std::string entropy = std::string(bytes_of(std::array{length * 4, length})).append(seed);
  const Fd device = TRY(open_file("/dev/urandom", O_WRONLY));
  if (ioctl(device.get(), RNDADDENTROPY, entropy.data()) != 0 ||
      ioctl(device.get(), RNDRESEEDCRNG) != 0)
    return fail_errno("cannot give the guest new random state");
  return {};
}

}  // namespace

Agent::Agent(Fd port, Fd fuse, JobCgroup cgroup)
    : tunnel_(std::move(port), agent_terms, std::bind_front(&Agent::take, this)),
      fuse_(std::move(fuse)),
      cgroup_(std::move(cgroup)) {}

Result<> Agent::run() {
  TRY(open_lanes());
  tunnel_.send(TunnelFrame::booted);
  while (true) {
    const Result<> turned = turn();
    // The port may seem closed while the guest is saved and restored.
    if (turned || turned.error().system_code == EPIPE) continue;
    if (std::exchange(phase_, Phase::done) == Phase::done) return turned;
    tunnel_.send_data(control_lane, encode_message(0, 0, turned.error().message));
    tunnel_.send_end(control_lane);
  }
}

// The launcher's task starts with its descriptors, and the host sends the rest.
Result<> Agent::open_lanes() {
  auto [ours, theirs] = TRY(make_packet_sockets());
  launcher_ = std::move(ours);
  launchers_end_ = GuestChannel(std::move(theirs));
  const auto join = [&](std::uint32_t lane, const Fd& given, LaneEnd kept) -> Result<> {
    TRY(send_message(launcher_.get(), static_cast<int>(GuestSignal::descriptor),
                     static_cast<int>(lane), "", given.get()));
    return tunnel_.attach(lane, std::move(kept));
  };
  for (std::uint32_t lane = 0; lane < call_lane; ++lane) {
    std::array<int, 2> ends{};
    // The job could not open /dev/stdout if the pipe were root's.
    if (pipe2(ends.data(), O_CLOEXEC) != 0 || fchown(ends[0], job_id_inside, job_id_inside) != 0)
      return fail_errno("cannot make a pipe");
    const bool is_input = lane == STDIN_FILENO;
    TRY(join(lane, Fd(ends[is_input ? 0 : 1]),
             {Fd(ends[is_input ? 1 : 0]), is_input ? LaneKind::sink : LaneKind::source}));
  }
  auto [calls, calling] = TRY(make_packet_sockets());
  TRY(join(call_lane, calling, {std::move(calls), LaneKind::packets}));
  return tunnel_.attach(control_lane, {Fd(dup(launcher_.get())), LaneKind::replies});
}

Result<> Agent::take(TunnelFrame kind, std::uint32_t /*number*/, std::string_view bytes) {
  if (kind == TunnelFrame::setup) return wake(bytes);
  if (kind == TunnelFrame::file) {
    // It fails if the request was given up, as when its process was killed.
    std::ignore = write(fuse_.get(), bytes.data(), bytes.size());
    return {};
  }
  const auto now = value_in<timespec>(bytes);
  if (now && clock_settime(CLOCK_REALTIME, &*now) == 0) return {};
  return fail("cannot set the guest's clock");
}

// The time is asked for now, because the restore took a while. Its answer comes before any file.
Result<> Agent::wake(std::string_view bytes) {
  setup_ = TRY(decode_setup(bytes));
  TRY(reseed(setup_.seed));
  tunnel_.send(TunnelFrame::clock);
  TRY(cgroup_.limit(setup_.limits));
  for (const Listener& listener : setup_.listeners) {
    listeners_.push_back(listener.port == 0 ? Fd() : TRY(open_listener(listener)));
    fcntl(listeners_.back().get(), F_SETFL, O_NONBLOCK);
  }
  const long child = syscall(SYS_clone, CLONE_NEWPID | CLONE_NEWNS | SIGCHLD, 0, 0, 0, 0);
  if (child < 0) return fail_errno("cannot start the launcher");
  if (child == 0) {
    // A stream ends only once nobody holds its pipe.
    tunnel_.close_lanes();
    static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
    const Result<> launched = launch_in_guest(launchers_end_, setup_, cgroup_);
    if (!launched) launchers_end_.send_failure(launched.error());
    _exit(0);
  }
  launchers_end_ = GuestChannel();
  phase_ = Phase::launching;
  return {};
}

Result<> Agent::turn() {
  const bool is_running = phase_ == Phase::running;
  const bool may_hear =
      (phase_ == Phase::launching || is_running) && tunnel_.has_room(control_lane);
  std::vector<pollfd> watched{{phase_ == Phase::waiting ? -1 : fuse_.get(), POLLIN, 0},
                              {may_hear ? launcher_.get() : -1, POLLIN, 0},
                              {is_running && may_hear ? cgroup_.events() : -1, POLLPRI, 0}};
  const std::size_t first_listener = watched.size();
  for (const Fd& listener : listeners_) watched.push_back({listener.get(), POLLIN, 0});
  TRY(tunnel_.turn(watched, is_running ? static_cast<int>(report_interval.count()) : -1));

  if (watched[0].revents != 0) pass_file_requests();
  // First, so that the host knows of a kill for memory before it hears of the job's end.
  if (is_running &&
      (watched[1].revents != 0 || watched[2].revents != 0 || monotonic_time() >= next_report_))
    report_usage();
  if (watched[1].revents != 0 && tunnel_.has_room(control_lane)) TRY(hear_launcher());
  for (std::uint32_t index = 0; first_listener + index < watched.size(); ++index) {
    if (watched[first_listener + index].revents == 0) continue;
    setup_.listeners[index].is_udp ? take_datagram(index) : accept_on(index);
  }
  if (phase_ == Phase::emptying) finish_when_flushed();
  return {};
}

void Agent::pass_file_requests() {
  static std::array<char, file_message_limit> buffer;
  for (int passed = 0; passed < file_requests_in_a_turn; ++passed) {
    const ssize_t length = read(fuse_.get(), buffer.data(), buffer.size());
    if (length <= 0) return;
    tunnel_.send(TunnelFrame::file, 0, {buffer.data(), static_cast<std::size_t>(length)});
  }
}

Result<> Agent::hear_launcher() {
  const auto packet = TRY(receive_packet(launcher_.get(), 2 * message_text_limit));
  if (!packet) return fail("the guest's launcher has ended");
  const auto kind =
      value_in<GuestSignal>(std::string_view(packet->bytes).substr(0, sizeof(GuestSignal)));
  if (kind == GuestSignal::emptied) {
    last_word_ = packet->bytes;
    phase_ = Phase::emptying;
    return {};
  }
  tunnel_.send_data(control_lane, packet->bytes);
  if (kind == GuestSignal::started) {
    tunnel_.send(TunnelFrame::started);
    phase_ = Phase::running;
  }
  return {};
}

// The host ends the guest once it hears that no process is left. A file's mapped pages were sent
// when it was unmapped, but what the job printed may still be under way.
void Agent::finish_when_flushed() {
  if (!tunnel_.is_delivered(STDOUT_FILENO) || !tunnel_.is_delivered(STDERR_FILENO) ||
      !tunnel_.has_room(control_lane))
    return;
  tunnel_.send_data(control_lane, last_word_);
  phase_ = Phase::done;
}

void Agent::report_usage() {
  next_report_ = monotonic_time() + report_interval;
  if (!tunnel_.has_room(control_lane)) return;
  GuestUsage usage = cgroup_.measure();
  usage.attempts_to_leave = counters_.attempts_to_leave().value_or(0);
  if (std::exchange(reported_, usage) == usage) return;
  tunnel_.send_data(control_lane,
                    encode_message(static_cast<int>(GuestSignal::usage), 0, bytes_of(usage)));
}

std::optional<std::uint32_t> Agent::open_lane(std::uint32_t listener, LaneEnd end) {
  if (!end.file || !tunnel_.attach(next_lane_, std::move(end))) return std::nullopt;
  tunnel_.send(TunnelFrame::connect, next_lane_, bytes_of(listener));
  return next_lane_++;
}

void Agent::accept_on(std::uint32_t index) {
  Fd socket(accept4(listeners_[index].get(), nullptr, nullptr, SOCK_CLOEXEC));
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  open_lane(index, {std::move(socket), LaneKind::stream});
}

// Each sender gets a lane, so that its answers find their way back.
void Agent::take_datagram(std::uint32_t index) {
  std::array<char, 4096> datagram{};
  sockaddr_storage address{};
  socklen_t address_size = sizeof address;
  const ssize_t length = recvfrom(listeners_[index].get(), datagram.data(), datagram.size(), 0,
                                  reinterpret_cast<sockaddr*>(&address), &address_size);
  if (length <= 0) return;
  const std::string peer(bytes_of(address).substr(0, address_size));
  const auto is_its = [&](const auto& lane) {
    return lane.first == peer && tunnel_.has(lane.second);
  };
  if (std::ranges::none_of(datagram_lanes_, is_its)) {
    if (datagram_lanes_.size() == datagram_lane_limit) {
      tunnel_.reset(datagram_lanes_.front().second);
      datagram_lanes_.pop_front();
    }
    const auto lane = open_lane(index, {Fd(dup(listeners_[index].get())), LaneKind::replies, peer});
    if (!lane) return;
    datagram_lanes_.emplace_back(peer, *lane);
  }
  tunnel_.send_data(std::ranges::find_if(datagram_lanes_, is_its)->second,
                    {datagram.data(), static_cast<std::size_t>(length)});
}

}  // namespace policyc::sandbox
