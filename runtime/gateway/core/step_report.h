// What a caller is told of a step. All that the job chose goes under `untrusted`.
#pragma once

#include "runtime/gateway/core/config.h"
#include "runtime/steps/link/session_link.h"

namespace policyc::gateway {

// What a step that looks at files says of one. The job chose all of it.
struct FileStatusEntry {
  std::string path;
  std::string link_target;
  mode_t mode = 0;
  std::uint64_t size = 0;
  Timestamp modified{};
};

std::vector<FileStatusEntry> statuses_in(std::string_view output);

// `offset` is where a read began.
Json::Object report_step(const GatewayConfig& config, steps::StepAnswer answer,
                         std::uint64_t offset);

}  // namespace policyc::gateway
