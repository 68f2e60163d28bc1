// The files that a proposal may name by digest: the tenant's uploads, and the accepted outputs of
// the jobs that the caller may see.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include <set>
#include "runtime/gateway/core/cluster.h"
#include "runtime/gateway/core/job_report.h"
#include "runtime/gateway/store/uploads.h"

namespace policyc::gateway {

// For one proposal. Jobs are searched only as far as needed, and none twice.
class StoredFiles {
 public:
  // `ended_jobs` gives the tenant's, the newest last. In a cluster, the database is asked instead.
  StoredFiles(const Caller& caller, const StateFolder& state, const Uploads& uploads,
              Reporter& reporter, Cluster* cluster,
              std::function<std::vector<JobHeading>()> ended_jobs)
      : caller_(caller),
        state_(state),
        uploads_(uploads),
        reporter_(reporter),
        cluster_(cluster),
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
    std::string folder;
    InspectedFile file;
  };

  void note_outputs_of(const JobRecord& record);
  std::optional<StoredFile> find_here(const Digest& digest);
  Result<std::optional<StoredFile>> find_in_cluster(const Digest& digest);
  std::optional<StoredFile> take_output(const Digest& digest);
  [[nodiscard]] std::optional<StoredFile> open_output(const Digest& digest) const;

  const Caller& caller_;
  const StateFolder& state_;
  const Uploads& uploads_;
  Reporter& reporter_;
  Cluster* cluster_;
  std::function<std::vector<JobHeading>()> ended_jobs_;
  std::optional<std::vector<JobHeading>> unsearched_;
  std::map<Digest, Output> outputs_;
  std::set<std::string> sources_;
};

// A regular file that a job exported, as long as it still has that size.
std::optional<Fd> open_exported(const std::string& folder, const InspectedFile& file);

}  // namespace policyc::gateway
