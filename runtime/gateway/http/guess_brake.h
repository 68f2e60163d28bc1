// Slows those who send wrong tokens. A right token is never held up, or anybody behind the same
// proxy could slow every caller. Only the server's own thread may use it.
#pragma once

#include <map>
#include <string>

#include <sys/types.h>
#include <optional>
#include "runtime/base/units.h"

namespace policyc::gateway {

class GuessBrake {
 public:
  // When to answer. Each of a peer's wrong tokens waits longer, until it has sent none for a while.
  Instant note_wrong_token(const std::string& peer);

 private:
  struct Guesses {
    std::int64_t count = 0;
    Instant last{};
  };

  std::map<std::string, Guesses> by_peer_;
};

// "user 1000" on a Unix socket, and otherwise the address.
std::string peer_name(int socket, std::optional<uid_t> user);

}  // namespace policyc::gateway
