// One self-approved job, whose results stay in a temporary folder.
#pragma once

#include "compiler/driver/compile.h"
#include "runtime/format/receipt.h"
#include "runtime/request/proposal.h"

namespace policyc::compiler {

struct SampleJob {
  Proposal proposal;
  bool allow_degraded = false;
  bool lists_paths_tried = false;
};

// A new private folder in TMPDIR. It is the caller's to remove.
Result<std::string> make_temporary_folder(std::string_view name);

// Its folder lasts as long as it does.
class SampleRun {
 public:
  SampleRun() = default;
  SampleRun(const SampleRun&) = delete;
  SampleRun& operator=(const SampleRun&) = delete;
  ~SampleRun();

  // Fails as `freeze_job` does.
  Result<> freeze(const ProvedBundle& proved, const SampleJob& job);
  // Of a job that is frozen. It may have been refused.
  Result<Receipt> run();

  [[nodiscard]] const std::vector<std::string>& notes() const { return frozen_.notes; }
  // It exists only if something was exported.
  [[nodiscard]] std::string exports() const;
  // "stdout", "stderr" or "paths".
  [[nodiscard]] Result<std::string> read(std::string_view name) const;

 private:
  SampleJob job_;
  Envelope bundle_;
  FrozenJob frozen_;
  std::string folder_;
};

}  // namespace policyc::compiler
