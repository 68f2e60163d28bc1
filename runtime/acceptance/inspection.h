// Which files in /out pass. The inspector parses them, in a sandbox made from its own policy.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "runtime/inspector/link/inspection.h"
#include "runtime/supervisor/session.h"

namespace policyc::acceptance {

// `find` and `prepare_early` are optional: `inspect` and `run` do whatever they have not done.
class Inspector {
 public:
  explicit Inspector(supervisor::Supervisor& supervisor) : supervisor_(supervisor) {}
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  ~Inspector() = default;

  // Reads its policy, so that a broken installation can refuse a job that will need it.
  Result<> find();
  // If it was found, begins to make its sandbox, which can overlap with the job. A failure here is
  // met again, and reported, by `inspect`.
  void prepare_early();
  // For a job that is not known yet.
  Result<> warm_up();
  // An empty folder with no contracts needs no inspector.
  Result<InspectionReport> inspect(const InspectionTask& task, int folder);
  // Starts it whatever the folder holds. A failure to close its session is an error too.
  Result<InspectionReport> run(const InspectionTask& task, int folder);
  // Closes a session that was prepared and never used.
  void close() { session_.reset(); }

 private:
  Result<> prepare();

  supervisor::Supervisor& supervisor_;
  std::optional<supervisor::Helper> helper_;
  std::unique_ptr<supervisor::Session> session_;  // it refers to the helper's bundle
};

// A finding, if a killed process may have left `path` in `folder` half written: it had the file
// open for writing, or the file changed after the first process ended, since a loop may open a file
// for each line. `listed_as` is the name that `Survivors::open_outputs` would have for it.
std::optional<std::string> why_torn(const supervisor::Interruption& interruption, int folder,
                                    const std::string& path, const std::string& listed_as);
// Rejects each such file in /out, which is open as `folder`, but for the runtime's `own_files`.
InspectionReport without_torn_files(InspectionReport report,
                                    const supervisor::Interruption& interruption, int folder,
                                    const std::set<std::string>& own_files);

}  // namespace policyc::acceptance
