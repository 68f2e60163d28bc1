// Measures a running job against those of its limits that the supervisor holds it to, and tells
// which limits it met. The kernel keeps no peak for a folder, so this samples.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/sandbox/boundary.h"

namespace policyc::supervisor {

// Why a job must end.
struct StopCause {
  EndReason reason = EndReason::stopped;
  std::string detail;
  // No grace, and no TERM that the job could handle: a sampled limit would hold nothing back.
  bool kills_at_once = false;
};

class LimitMeter {
 public:
  LimitMeter(const Limits& limits, sandbox::Sandbox& sandbox)
      : limits_(limits), sandbox_(sandbox) {}

  std::optional<StopCause> sample_folders();
  // True if a folder grew before the last sample, and so should be sampled again soon.
  [[nodiscard]] bool is_growing() const { return is_growing_; }
  std::optional<StopCause> sample_usage();
  // Counts what the job printed, and gives the part of it that `log` has room for.
  std::string_view take_printed(std::string_view bytes);
  [[nodiscard]] std::optional<StopCause> check_log() const;
  [[nodiscard]] StopCause out_of_time() const;

  [[nodiscard]] const sandbox::ResourceUsage& used() const { return used_; }
  [[nodiscard]] Usage usage(Duration wall) const;
  [[nodiscard]] std::vector<LimitEvent> events(Duration wall, bool ran_out_of_time) const;

 private:
  [[nodiscard]] std::vector<LimitEvent> folder_events() const;

  const Limits& limits_;
  sandbox::Sandbox& sandbox_;
  sandbox::ResourceUsage used_;
  std::vector<sandbox::FolderUsage> latest_;
  std::vector<sandbox::FolderAmount> peaks_;
  bool is_growing_ = false;
  Size printed_;
};

}  // namespace policyc::supervisor
