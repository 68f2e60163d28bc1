#include "runtime/sandbox/microvm/link/tunnel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include "runtime/sandbox/guest/channel.h"

namespace policyc::sandbox {
namespace {

struct TunnelHeader {
  TunnelFrame kind;
  std::uint32_t number;
  std::uint32_t length;
};

constexpr std::size_t lane_window = 128UL << 10;
constexpr std::size_t lane_piece = 16UL << 10;
// A serial port gives one page for each read.
constexpr int reads_in_a_turn = 64;

// Even an empty piece takes memory.
std::size_t cost_of(std::size_t bytes) { return bytes + 64; }

bool is_transient(int error) { return error == EAGAIN || error == EINTR; }

void stop_blocking(const Fd& file) {
  fcntl(file.get(), F_SETFL, fcntl(file.get(), F_GETFL) | O_NONBLOCK);
}

ssize_t write_to(const LaneEnd& end, std::string_view bytes) {
  if (end.peer.empty()) return write(end.file.get(), bytes.data(), bytes.size());
  return sendto(end.file.get(), bytes.data(), bytes.size(), 0,
                reinterpret_cast<const sockaddr*>(end.peer.data()),
                static_cast<socklen_t>(end.peer.size()));
}

}  // namespace

Tunnel::Tunnel(Fd link, Terms terms, Handler handler)
    : link_(std::move(link)), terms_(terms), handler_(std::move(handler)) {
  stop_blocking(link_);
}

void Tunnel::send(TunnelFrame kind, std::uint32_t number, std::string_view bytes) {
  outgoing_ += bytes_of(TunnelHeader{kind, number, static_cast<std::uint32_t>(bytes.size())});
  outgoing_ += bytes;
}

Result<> Tunnel::attach(std::uint32_t lane, LaneEnd end) {
  if (has(lane) || lanes_.size() >= lane_limit) return fail("stream {} cannot be opened", lane);
  stop_blocking(end.file);
  lanes_.emplace(lane, Lane{std::move(end), lane_window});
  return {};
}

void Tunnel::reset(std::uint32_t lane) {
  send(TunnelFrame::reset, lane);
  lanes_.erase(lane);
}

bool Tunnel::has_room(std::uint32_t lane) const {
  return has(lane) && !lanes_.at(lane).has_sent_end && lanes_.at(lane).room >= cost_of(lane_piece);
}

void Tunnel::send_data(std::uint32_t lane, std::string_view bytes) {
  if (!has_room(lane) || bytes.size() > lane_piece) return;
  lanes_.at(lane).room -= cost_of(bytes.size());
  send(TunnelFrame::data, lane, bytes);
}

void Tunnel::send_end(std::uint32_t lane) {
  if (has(lane) && !std::exchange(lanes_.at(lane).has_sent_end, true)) send(TunnelFrame::end, lane);
}

bool Tunnel::is_delivered(std::uint32_t lane) const {
  return !has(lane) || (lanes_.at(lane).has_sent_end && lanes_.at(lane).room == lane_window);
}

bool Tunnel::is_drained(std::uint32_t lane) const {
  return !has(lane) || lanes_.at(lane).has_passed_end;
}

Result<> Tunnel::turn(std::span<pollfd> others, int timeout_ms) {
  TRY(flush());
  std::vector<pollfd> watched(others.begin(), others.end());
  const auto watch = [&](const Fd& file, bool reads, bool writes) {
    const auto events = static_cast<short>((reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
    watched.push_back({events == 0 ? -1 : file.get(), events, 0});
  };
  // Frames that were left for the backlog are taken once the link can be written again.
  watch(link_, !is_backed_up(), !outgoing_.empty() || std::exchange(has_left_frames_, false));
  for (const auto& [number, lane] : lanes_) {
    const bool is_read = lane.end.kind != LaneKind::sink && lane.end.kind != LaneKind::replies;
    watch(lane.end.file, is_read && !lane.is_reset && has_room(number), !lane.pending.empty());
  }
  if (poll(watched.data(), watched.size(), timeout_ms) < 0 && errno != EINTR)
    return fail_errno("cannot wait");
  std::ranges::copy(std::span(watched).first(others.size()), others.begin());

  const pollfd* seen = &watched[others.size()];
  const bool has_news = (seen->revents & ~POLLOUT) != 0;
  for (auto& [number, lane] : lanes_) {
    ++seen;
    if ((seen->events & POLLIN) != 0 && (seen->revents & ~POLLOUT) != 0) read_lane(number, lane);
  }
  if (has_news) TRY(receive());
  // What came before a bad frame still counts, such as the word that the job has started.
  const Result<> taken = take_frames();
  if (!taken) incoming_.clear();
  for (auto lane = lanes_.begin(); lane != lanes_.end();)
    lane = write_lane(lane->first, lane->second) ? std::next(lane) : lanes_.erase(lane);
  return taken ? flush() : taken;
}

Result<> Tunnel::flush() {
  std::string_view rest = outgoing_;
  while (!rest.empty()) {
    const ssize_t written = write(link_.get(), rest.data(), rest.size());
    if (written < 0 && is_transient(errno)) break;
    if (written < 0) return fail_errno("cannot write to the serial port");
    rest.remove_prefix(static_cast<std::size_t>(written));
  }
  outgoing_.erase(0, outgoing_.size() - rest.size());
  return {};
}

Result<> Tunnel::receive() {
  std::array<char, 65536> buffer;  // NOLINT(*-member-init): only what is read is used
  for (int reads = 0; reads < reads_in_a_turn; ++reads) {
    const ssize_t length = read(link_.get(), buffer.data(), buffer.size());
    if (length <= 0 && (reads > 0 || (length < 0 && is_transient(errno)))) break;
    if (length == 0) errno = EPIPE;
    if (length <= 0) return fail_errno("cannot read the serial port");
    incoming_.append(buffer.data(), static_cast<std::size_t>(length));
    if (incoming_.size() > terms_.frame_limit) break;
  }
  return {};
}

Result<> Tunnel::take_frames() {
  std::string_view rest = incoming_;
  while (const auto header = value_in<TunnelHeader>(rest.substr(0, sizeof(TunnelHeader)))) {
    if (header->length > terms_.frame_limit) return fail("a frame is too long");
    if (rest.size() - sizeof(TunnelHeader) < header->length) break;
    has_left_frames_ = is_backed_up();
    if (has_left_frames_) break;
    const std::string_view bytes = rest.substr(sizeof(TunnelHeader), header->length);
    rest.remove_prefix(sizeof(TunnelHeader) + bytes.size());
    if (header->kind > TunnelFrame::credit) {
      TRY(handler_(header->kind, header->number, bytes));
    } else if (has(header->number)) {  // it may have been reset in the meantime
      TRY(take_for_lane(header->kind, lanes_.at(header->number), bytes));
    }
  }
  incoming_.erase(0, incoming_.size() - rest.size());
  return {};
}

Result<> Tunnel::take_for_lane(TunnelFrame kind, Lane& lane, std::string_view bytes) {
  if (kind == TunnelFrame::credit) {
    const auto credit = value_in<std::size_t>(bytes);
    if (!credit || *credit > lane_window - lane.room) return fail("a stream got too much credit");
    lane.room += *credit;
  } else if (kind == TunnelFrame::data) {
    lane.owed += cost_of(bytes.size());
    if (lane.owed > lane_window || bytes.size() > lane_piece || lane.has_got_end ||
        lane.end.kind == LaneKind::source)
      return fail("a stream was sent more than it may take");
    lane.pending.emplace_back(bytes);
  } else {
    lane.has_got_end = true;
    lane.is_reset |= kind == TunnelFrame::reset;
  }
  return {};
}

void Tunnel::read_lane(std::uint32_t number, Lane& lane) {
  std::array<char, lane_piece> buffer;  // NOLINT(*-member-init): only what is read is used
  const ssize_t length = read(lane.end.file.get(), buffer.data(), buffer.size());
  if (length > 0) {
    send_data(number, {buffer.data(), static_cast<std::size_t>(length)});
  } else if (length == 0) {
    send_end(number);
  } else if (!is_transient(errno)) {
    lane.is_broken = lane.has_sent_end = true;
    lane.pending.clear();
  }
}

bool Tunnel::write_lane(std::uint32_t number, Lane& lane) {
  while (!lane.pending.empty()) {
    std::string& piece = lane.pending.front();
    const ssize_t length = lane.is_broken ? -1 : write_to(lane.end, piece);
    if (length < 0 && !lane.is_broken && is_transient(errno)) break;
    lane.is_broken = length < 0;
    const std::size_t done = length < 0 ? piece.size() : static_cast<std::size_t>(length);
    lane.written += done == piece.size() ? cost_of(done) : done;
    if (piece.erase(0, done).empty()) lane.pending.pop_front();
  }
  // A socket that takes nothing more may still hold an early answer, so that is read first.
  if (lane.is_broken && (lane.has_sent_end || lane.end.kind == LaneKind::sink)) {
    send(TunnelFrame::reset, number);
    return false;
  }
  const bool is_at_end = lane.has_got_end && lane.pending.empty();
  if (lane.written >= lane_window / 4 || (is_at_end && lane.written > 0)) {
    send(TunnelFrame::credit, number, bytes_of(lane.written));
    lane.owed -= std::exchange(lane.written, 0);
  }
  if (!is_at_end) return true;
  if (lane.is_reset) {
    // So that a stream which was cut does not look whole.
    constexpr linger at_once{1, 0};
    if (lane.end.kind == LaneKind::stream)
      setsockopt(lane.end.file.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    return false;
  }
  if (!std::exchange(lane.has_passed_end, true) && lane.end.peer.empty())
    shutdown(lane.end.file.get(), SHUT_WR);
  return !lane.has_sent_end && lane.end.kind != LaneKind::sink;
}

}  // namespace policyc::sandbox
