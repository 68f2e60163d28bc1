// The only network that a job has: its own namespace's loopback.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/base/file.h"

namespace policyc::sandbox {

struct Listener {
  std::string address;  // IPv4
  std::uint16_t port = 0;
  bool is_udp = false;
};

Result<> bring_up_loopback();
// A socket stays in the namespace where it was made, whoever holds it.
Result<Fd> open_listener(const Listener& listener);

}  // namespace policyc::sandbox
