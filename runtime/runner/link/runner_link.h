// `policyrun prepare` has a packet socket as its standard input.
//
//   gateway      policyrun
//             ←  ready      a sandbox waits
//             ←  failed     it could not be made, or has died
//             ←  stale      it is gone, and a new `policyrun prepare` could do better
//   order     →             run this request, with the sandbox if it still fits
//             ←  used       it did fit
//
// It takes an order whatever it has said, so no order is lost. Closing the socket ends its wait.
#pragma once

#include <optional>
#include <string>

#include "runtime/base/file.h"

namespace policyc::runner {

enum class News : char { ready = 'r', failed = 'f', stale = 's', used = 'u' };

// Paths, as `policyrun run` takes them.
struct RunOrder {
  std::string request;
  std::optional<std::string> out{};
  std::optional<std::string> receipt{};
  std::optional<std::string> standard_output{};
  std::optional<std::string> standard_error{};
};

struct ReceivedOrder {
  RunOrder order;
  Fd steps;  // a session's socket
};

// `steps` is negative for a job.
Result<> send_order(int socket, const RunOrder& order, int steps);
// Nothing if the socket was closed.
Result<std::optional<ReceivedOrder>> receive_order(int socket);

// Neither waits.
void send_news(int socket, News news);
std::optional<News> receive_news(int socket);

}  // namespace policyc::runner
