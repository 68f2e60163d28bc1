// An export from a session that goes on. The job can still write, so what is inspected and exported
// is a copy of /out on the host. No `expect` line or verifier is judged, and each file that passes
// leaves by itself.
#pragma once

#include <functional>

#include "runtime/runner/phases.h"

namespace policyc::runner {

struct LiveJob {
  const Attempt& attempt;
  const Admitted& admitted;
  Sandboxes& sandboxes;
  const Redactor& redactor;
  std::vector<Leak> leaks;  // so far
  std::vector<Leak>&
      found_leaks;  // gets those of this export, which count even if the job deletes them
};

// As `SessionHost::export_outputs`.
Result<Result<Envelope>> export_from_session(
    const LiveJob& job, ExportRecord record, const std::string& folder,
    const std::function<Result<>(const ExportRecord&)>& keep);

}  // namespace policyc::runner
