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
  // A session goes on after the kernel has killed a process for memory, or refused one.
  LimitMeter(const Limits& limits, sandbox::Sandbox& sandbox, bool is_session)
      : limits_(limits), sandbox_(sandbox), is_session_(is_session) {}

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
  // Those that a session has survived since the last call. `events` leaves them out.
  std::vector<LimitEvent> take_survived();

 private:
  [[nodiscard]] bool is_ended_by_memory() const;
  [[nodiscard]] LimitEvent memory_event() const;
  [[nodiscard]] LimitEvent processes_event() const;
  [[nodiscard]] std::vector<LimitEvent> folder_events() const;

  const Limits& limits_;
  sandbox::Sandbox& sandbox_;
  bool is_session_;
  sandbox::ResourceUsage used_;
  sandbox::ResourceUsage reported_;
  std::uint64_t refusals_ = 0;  // when that was taken
  std::vector<sandbox::FolderUsage> latest_;
  std::vector<sandbox::FolderAmount> peaks_;
  bool is_growing_ = false;
  Size printed_;
};

}  // namespace policyc::supervisor
