// Messages on their way out. A client that does not read them blocks no thread.
#pragma once

#include <cstddef>
#include <deque>
#include <string>

#include "runtime/base/result.h"
#include "runtime/base/units.h"

namespace policyc::gateway::mcp {

class Outbox {
 public:
  explicit Outbox(int descriptor) : descriptor_(descriptor) {}

  void add(std::string line);
  // Writes what the descriptor takes without blocking.
  Result<> send();
  [[nodiscard]] Size backlog() const { return backlog_; }

 private:
  int descriptor_;
  std::deque<std::string> lines_;
  std::size_t sent_of_first_ = 0;
  Size backlog_;
};

}  // namespace policyc::gateway::mcp
