// Messages on a sequenced-packet socket, each with at most one descriptor.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/base/file.h"

namespace policyc {

struct Packet {
  std::string bytes;
  Fd descriptor{};
};

Result<std::pair<Fd, Fd>> make_packet_sockets();
Result<std::pair<Fd, Fd>> make_stream_sockets();
// Both wait, even on a non-blocking socket. `bytes` is not empty.
Result<> send_packet(int socket, std::string_view bytes, int descriptor = -1);
// Nothing, once the other side has closed and all that it sent has been read.
Result<std::optional<Packet>> receive_packet(int socket, std::size_t limit);

}  // namespace policyc
