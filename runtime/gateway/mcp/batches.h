// The responses to a batch, which leave together once the last of them is known.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "runtime/base/units.h"

namespace policyc::gateway::mcp {

enum class BatchId : std::uint64_t { none = 0 };

class Batches {
 public:
  BatchId open(std::size_t members);
  // Once for each member, with an empty text for one that gets no response. After the last it
  // gives the line to send, unless no member got one.
  std::optional<std::string> settle(BatchId batch, std::string_view response);
  [[nodiscard]] Size held() const { return held_; }

 private:
  struct Batch {
    std::size_t unsettled = 0;
    std::string responses{};
  };

  std::map<BatchId, Batch> open_;
  std::uint64_t count_ = 0;
  Size held_;
};

}  // namespace policyc::gateway::mcp
