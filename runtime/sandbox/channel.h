// Messages between the supervisor and the sandbox's init process, in the order of their use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/base/file.h"

namespace policyc::sandbox {

enum class Signal : std::uint8_t {
  mapped,           // to init: its user and group ids are mapped
  root,             // from init: the folder to stage files in
  program,          // to init: a program from the host; from init: the one that it will start
  handed,           // to init
  staged,           // to init
  writable,         // from init: the folder of mount number `value`, and its FolderAllowance
  supplied,         // from init: a writable view of mount number `value`
  listener,         // from init
  proc,             // from init
  standard_output,  // from init
  standard_error,   // from init
  enforced,         // from init: a control's name
  degraded,         // from init: a Shortfall's fields, with a NUL between them
  sealed,           // from init
  start,            // to init
  started,          // from init: the seccomp listener, with its SupervisionTerms as text
  terminate,        // to init: send SIGTERM
  processes,        // from the launcher inside gVisor: a new peak
  fatal_call,       // from init: the kernel killed for a call, whose SyscallData may be the text
  ended,            // from init: the first process's wait status, and its life in ms as text
  clear,            // to init: send SIGKILL, and if `value` is set, first list who gets it
  survivor,         // from init: a command, with `value` set if its files could not be examined
  open_output,      // from init: a path in /out that a survivor had open for writing
  emptied,          // from init: no process of the job is left, after as many ms as the text says
  failed,           // from init, at any point
};

struct Message {
  Signal signal{};
  int value = 0;
  std::string text{};
  Fd descriptor{};
};

// A plain struct as a message's text. Both ends are from one build.
template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename T>
std::optional<T> value_in(std::string_view bytes) {
  if (bytes.size() != sizeof(T)) return std::nullopt;
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

class Channel {
 public:
  explicit Channel(Fd socket = {}) : socket_(std::move(socket)) {}
  static Result<std::pair<Channel, Channel>> make_pair();

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] Result<> send(Signal signal, int value = 0, std::string_view text = "") const;
  [[nodiscard]] Result<> send_descriptor(Signal signal, int descriptor, int value = 0,
                                         std::string_view text = "") const;
  // A `failed` message, or the other side's end, is an error.
  [[nodiscard]] Result<Message> receive() const;
  [[nodiscard]] Result<Message> expect(Signal signal) const;

 private:
  Fd socket_;
};

}  // namespace policyc::sandbox
