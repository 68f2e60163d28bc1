// The files that a proposal may name by digest: the tenant's uploads, and the accepted outputs of
// the jobs that the caller may see.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include <set>
#include "runtime/gateway/core/job_report.h"
#include "runtime/gateway/store/uploads.h"

namespace policyc::gateway {

// For one proposal. Jobs are searched only as far as needed, and none twice.
class StoredFiles {
 public:
  // `ended_jobs` gives the tenant's, the newest last.
  StoredFiles(const Caller& caller, const StateFolder& state, const Uploads& uploads,
              Reporter& reporter, std::function<std::vector<JobHeading>()> ended_jobs)
      : caller_(caller),
        state_(state),
        uploads_(uploads),
        reporter_(reporter),
        ended_jobs_(std::move(ended_jobs)) {}

  // An error is the caller's mistake.
  Result<StoredFile> open(const Digest& digest);
  // The jobs whose outputs have been opened.
  [[nodiscard]] std::vector<std::string> sources() const {
    return {sources_.begin(), sources_.end()};
  }

 private:
  struct Output {
    std::string job;
    InspectedFile file;
  };

  void note_outputs_of(const std::string& id);
  [[nodiscard]] std::optional<StoredFile> open_output(const Digest& digest) const;

  const Caller& caller_;
  const StateFolder& state_;
  const Uploads& uploads_;
  Reporter& reporter_;
  std::function<std::vector<JobHeading>()> ended_jobs_;
  std::optional<std::vector<JobHeading>> unsearched_;
  std::map<Digest, Output> outputs_;
  std::set<std::string> sources_;
};

// A regular file that a job exported, as long as it still has that size.
std::optional<Fd> open_exported(const std::string& folder, const InspectedFile& file);

}  // namespace policyc::gateway
