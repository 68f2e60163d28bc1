#include "runtime/base/frame_link.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace policyc {
namespace {

using FrameHeader = std::array<std::uint32_t, 3>;  // the kind, the number and the length

int flags_for(Blocking blocking) { return blocking == Blocking::no ? MSG_DONTWAIT : 0; }

// It frees the room of a large message too.
void drop_used(std::string& buffer, std::size_t& used) {
  if (used > 0 && used >= buffer.size() / 2) buffer = buffer.substr(std::exchange(used, 0));
  if (buffer.empty()) buffer.shrink_to_fit();
}

}  // namespace

void FrameLink::queue(std::uint32_t kind, std::uint32_t number, std::string_view bytes) {
  const FrameHeader header{kind, number, static_cast<std::uint32_t>(bytes.size())};
  outgoing_.append(reinterpret_cast<const char*>(header.data()), sizeof header).append(bytes);
}

Result<> FrameLink::flush(Blocking blocking) {
  while (unsent() > 0) {
    const ssize_t sent =
        send(descriptor(), &outgoing_[sent_], unsent(), MSG_NOSIGNAL | flags_for(blocking));
    if (sent < 0 && errno == EAGAIN) break;
    if (sent < 0 && errno != EINTR) return fail_errno("cannot send");
    if (sent > 0) sent_ += static_cast<std::size_t>(sent);
  }
  drop_used(outgoing_, sent_);
  return {};
}

Result<> FrameLink::receive(Blocking blocking) {
  std::array<char, 65536> buffer;  // NOLINT(*-member-init): only what is received is used
  const ssize_t length = recv(descriptor(), buffer.data(), buffer.size(), flags_for(blocking));
  if (length == 0) errno = EPIPE;
  if (length > 0) incoming_.append(buffer.data(), static_cast<std::size_t>(length));
  if (length > 0 || errno == EAGAIN || errno == EINTR) return {};
  return fail_errno("cannot receive");
}

Result<std::optional<Frame>> FrameLink::next() {
  FrameHeader header{};
  if (incoming_.copy(reinterpret_cast<char*>(header.data()), sizeof header, taken_) < sizeof header)
    return std::nullopt;
  const auto [kind, number, length] = header;
  if (length > limit_.bytes) return fail("a message is longer than {}", to_string(limit_));
  if (incoming_.size() - taken_ - sizeof header < length) return std::nullopt;
  Frame frame{kind, number, incoming_.substr(taken_ + sizeof header, length)};
  taken_ += sizeof header + length;
  drop_used(incoming_, taken_);
  return frame;
}

}  // namespace policyc
