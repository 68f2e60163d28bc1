#include "runtime/sandbox/channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace policyc {
namespace {

constexpr std::size_t text_limit = 4096;

struct Packet {
  std::array<int, 2> header{};  // the signal and its value
  std::array<iovec, 2> parts{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};

  msghdr frame(char* text, std::size_t length, bool with_descriptor) {
    parts = {iovec{header.data(), sizeof header}, iovec{text, length}};
    return {.msg_iov = parts.data(),
            .msg_iovlen = parts.size(),
            .msg_control = with_descriptor ? control.data() : nullptr,
            .msg_controllen = with_descriptor ? control.size() : 0};
  }
};

Result<> transmit(int socket, Signal signal, int value, std::string text, int descriptor) {
  Packet packet{.header = {static_cast<int>(signal), value}};
  const msghdr frame = packet.frame(text.data(), text.size(), descriptor >= 0);
  if (cmsghdr* control = CMSG_FIRSTHDR(&frame)) {
    control->cmsg_len = CMSG_LEN(sizeof descriptor);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
  }
  // If the other side has ended, the next `receive` gives its reason.
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &frame, MSG_NOSIGNAL)) >= 0 || errno == EPIPE ||
      errno == ECONNRESET) {
    return {};
  }
  return fail_errno("cannot reach the sandbox");
}

}  // namespace

Result<std::pair<Channel, Channel>> Channel::make_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("cannot make a socket pair");
  }
  return std::pair{Channel(Fd(ends[0])), Channel(Fd(ends[1]))};
}

Result<> Channel::send(Signal signal, int value, std::string_view text) const {
  return transmit(socket_.get(), signal, value, std::string(text.substr(0, text_limit)), -1);
}

Result<> Channel::send_descriptor(Signal signal, int descriptor, int value) const {
  return transmit(socket_.get(), signal, value, "", descriptor);
}

Result<Message> Channel::receive() const {
  Packet packet;
  std::string text(text_limit, '\0');
  msghdr frame = packet.frame(text.data(), text.size(), true);
  ssize_t length = 0;
  // A reset says that the other side left our messages unread. Its own are still queued.
  do {
    length = recvmsg(socket_.get(), &frame, MSG_CMSG_CLOEXEC);
  } while (length < 0 && (errno == EINTR || errno == ECONNRESET));
  if (length < static_cast<ssize_t>(sizeof packet.header)) {
    return Failure(Error{"the sandbox ended while it was being set up", EPIPE});
  }
  if ((frame.msg_flags & MSG_CTRUNC) != 0) return fail("too many files are open");

  text.resize(static_cast<std::size_t>(length) - sizeof packet.header);
  Message message{static_cast<Signal>(packet.header[0]), packet.header[1], std::move(text)};
  if (const cmsghdr* control = CMSG_FIRSTHDR(&frame)) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
    message.descriptor.reset(descriptor);
  }
  if (message.signal == Signal::failed) return Failure(Error{message.text, message.value});
  return message;
}

Result<Message> Channel::expect(Signal signal) const {
  Message message = TRY(receive());
  if (message.signal != signal) return fail("the sandbox sent a message out of turn");
  return message;
}

}  // namespace policyc
