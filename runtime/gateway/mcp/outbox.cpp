#include "runtime/gateway/mcp/outbox.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

namespace policyc::gateway::mcp {

void Outbox::add(std::string line) {
  lines_.push_back(std::move(line) + '\n');
  backlog_.bytes += lines_.back().size();
}

// O_NONBLOCK would also affect whoever shares the descriptor. A writable pipe takes PIPE_BUF bytes.
Result<> Outbox::send() {
  pollfd output{.fd = descriptor_, .events = POLLOUT};
  while (!lines_.empty() && poll(&output, 1, 0) > 0) {
    const auto part = std::string_view(lines_.front()).substr(sent_of_first_, PIPE_BUF);
    const ssize_t written = write(descriptor_, part.data(), part.size());
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (written < 0) return fail_errno("cannot write to the client");
    sent_of_first_ += static_cast<std::size_t>(written);
    backlog_.bytes -= static_cast<std::size_t>(written);
    if (sent_of_first_ == lines_.front().size()) {
      lines_.pop_front();
      sent_of_first_ = 0;
    }
  }
  return {};
}

}  // namespace policyc::gateway::mcp
