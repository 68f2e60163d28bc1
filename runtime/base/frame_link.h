// Messages on a stream socket, each with a kind, a number and any bytes. One thread may send while
// another receives.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/file.h"

namespace policyc {

struct Frame {
  std::uint32_t kind = 0;
  std::uint32_t number = 0;
  std::string bytes{};
};

enum class Blocking : std::uint8_t { no, yes };

class FrameLink {
 public:
  FrameLink() = default;
  // `limit` is for the bytes of one frame that arrives.
  FrameLink(Fd socket, Size limit) : socket_(std::move(socket)), limit_(limit) {}

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] std::size_t unsent() const { return outgoing_.size() - sent_; }

  void queue(std::uint32_t kind, std::uint32_t number, std::string_view bytes);
  // Without blocking, it leaves what the socket will not take now.
  Result<> flush(Blocking blocking);
  // Takes a bounded amount from the socket. Fails with system_code EPIPE at its end.
  Result<> receive(Blocking blocking);
  // The next whole frame that was received.
  Result<std::optional<Frame>> next();

 private:
  Fd socket_;
  Size limit_;
  std::string outgoing_;
  std::size_t sent_ = 0;
  std::string incoming_;
  std::size_t taken_ = 0;
};

}  // namespace policyc
