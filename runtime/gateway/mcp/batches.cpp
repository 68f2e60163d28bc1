#include "runtime/gateway/mcp/batches.h"

namespace policyc::gateway::mcp {

BatchId Batches::open(std::size_t members) {
  const BatchId id{++count_};
  open_[id].unsettled = members;
  return id;
}

std::optional<std::string> Batches::settle(BatchId batch, std::string_view response) {
  auto& [unsettled, responses] = open_.at(batch);
  if (!response.empty()) {
    responses += responses.empty() ? '[' : ',';
    responses += response;
    held_.bytes += response.size() + 1;
  }
  if (--unsettled > 0) return std::nullopt;
  std::string line = std::move(responses);
  open_.erase(batch);
  held_.bytes -= line.size();
  if (line.empty()) return std::nullopt;
  return std::move(line) + ']';
}

}  // namespace policyc::gateway::mcp
