// Where a run's results go: --stdout, --stderr, --out, --receipt and --paths-tried. A refused run
// leaves these as it found them, so that the same command can be tried again.
#pragma once

#include <string>
#include <vector>

#include "runtime/acceptance/export.h"
#include "runtime/format/envelope.h"
#include "runtime/runner/job.h"
#include "runtime/supervisor/step.h"
#include "runtime/supervisor/stop_requests.h"

namespace policyc::runner {

class Destinations {
 public:
  explicit Destinations(const RunOptions& options) : options_(options) {}

  // Finds what would keep a result from being delivered, while the approval is still unused.
  Result<> open(const std::string& job_id, const std::string& attempt);

  [[nodiscard]] supervisor::LogSink& output() { return output_; }
  [[nodiscard]] supervisor::LogSink& error() { return error_; }
  [[nodiscard]] const acceptance::ExportPlace& export_place() const { return export_place_; }
  [[nodiscard]] Result<> remove_draft() const;

  // A JSON list of {"path", "use"}.
  [[nodiscard]] Result<> write_paths_tried(const supervisor::Observation& seen,
                                           const Redactor& redactor) const;
  // A refusal's receipt replaces no content. Nor does it go into --out, which would then not be
  // empty for the next attempt.
  [[nodiscard]] bool may_take_refusal(const std::string& receipt_file) const;
  // Removes the folders that were made on the way to --out, unless something is in them.
  void remove_new_folders() const;
  // Waits for slow readers of the job's stdout and stderr, unless we were asked to stop.
  void deliver_remaining_log(supervisor::StopRequests& stop_requests);

 private:
  const RunOptions& options_;
  supervisor::LogSink output_;
  supervisor::LogSink error_;
  acceptance::ExportPlace export_place_;
  std::vector<std::string> new_folders_;  // innermost first
};

}  // namespace policyc::runner
