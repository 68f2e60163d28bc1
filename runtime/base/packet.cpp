#include "runtime/base/packet.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

namespace policyc {
namespace {

struct PacketFrame {
  iovec part{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};

  msghdr around(char* bytes, std::size_t length, bool with_descriptor) {
    part = {bytes, length};
    return {.msg_iov = &part,
            .msg_iovlen = 1,
            .msg_control = with_descriptor ? control.data() : nullptr,
            .msg_controllen = with_descriptor ? control.size() : 0};
  }
};

bool is_worth_repeating(int socket, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd watched{socket, event, 0};
  return poll(&watched, 1, -1) >= 0 || errno == EINTR;
}

Result<std::pair<Fd, Fd>> make_sockets(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("cannot make a socket pair");
  }
  return std::pair{Fd(ends[0]), Fd(ends[1])};
}

}  // namespace

Result<std::pair<Fd, Fd>> make_packet_sockets() { return make_sockets(SOCK_SEQPACKET); }
Result<std::pair<Fd, Fd>> make_stream_sockets() { return make_sockets(SOCK_STREAM); }

Result<> send_packet(int socket, std::string_view bytes, int descriptor) {
  PacketFrame frame;
  // sendmsg only reads the bytes.
  const msghdr message =
      frame.around(const_cast<char*>(bytes.data()), bytes.size(), descriptor >= 0);
  if (cmsghdr* control = CMSG_FIRSTHDR(&message)) {
    control->cmsg_len = CMSG_LEN(sizeof descriptor);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
  }
  while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0) {
    if (!is_worth_repeating(socket, POLLOUT)) return fail_errno("cannot send a message");
  }
  return {};
}

Result<std::optional<Packet>> receive_packet(int socket, std::size_t limit) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(limit);  // NOLINT(*-c-arrays)
  PacketFrame frame;
  msghdr message = frame.around(buffer.get(), limit, true);
  ssize_t length = 0;
  while ((length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0) {
    // A reset says that the other side left our messages unread. Its own are still queued.
    if (errno != ECONNRESET && !is_worth_repeating(socket, POLLIN))
      return fail_errno("cannot receive a message");
  }
  if (length == 0) return std::nullopt;
  Packet packet{std::string(buffer.get(), static_cast<std::size_t>(length))};
  if (const cmsghdr* control = CMSG_FIRSTHDR(&message)) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
    packet.descriptor.reset(descriptor);
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0) return fail("too many files are open");
  if ((message.msg_flags & MSG_TRUNC) != 0) return fail("a message is too long");
  return packet;
}

}  // namespace policyc
