// From what was observed of a job, and what it left in /out, to the four verdicts and acceptance.
//
//   execution        it exited by itself, with 0 or with a code that an `expect` line judges
//   compliance       it reached no limit, met no `kill` rule and leaked no secret
//   outputs          the inspector found /out to be what the contracts allow
//   postconditions   every `expect` line holds, and then every verifier exits 0
//
// A verdict that is not reached stays `skipped`. The last is reached only if execution and outputs
// pass, so a job is accepted exactly if postconditions and compliance pass.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/acceptance/export.h"
#include "runtime/acceptance/inspection.h"
#include "runtime/acceptance/layers.h"
#include "runtime/acceptance/verifiers.h"
#include "runtime/supervisor/network/network_ledger.h"

namespace policyc::acceptance {

// All that was seen while a job ran. Of a refused job there may be only the termination.
struct Observed {
  supervisor::Observation job{};
  supervisor::NetworkAccount network{};
  bool lost_broker = false;  // so `network` may be incomplete
  std::vector<FetchedFile> fetched{};
  std::vector<Leak> printed_leaks{};
  std::optional<SessionAccount> session{};
};

// As it is made, it is that of a job that was never judged.
struct Judgement {
  Verdicts verdicts{};
  bool accepted = false;
  // Why a job that ended well is still not accepted: "its outputs were rejected".
  std::vector<std::string> objections{};
  std::vector<Leak> leaks{};
  std::vector<OutputRecord> outputs{};  // those with a digest are in the draft
  std::vector<std::string> output_findings{};
  std::vector<PostconditionResult> postconditions{};
  std::vector<std::string> degraded{};       // what the inspector and verifiers did without
  std::optional<std::string> exported_to{};  // where the draft is to go
  std::optional<Error> export_failure{};     // then part of a draft may be left
  StoredLayers stored{};                     // of an accepted job; nobody may use them yet
};

struct EndedJob {
  const admission::AdmittedJob& admitted;
  const admission::JobImages& images;
  const Observed& observed;
  bool is_cleaned_up;              // its processes and its credentials are known to be gone
  sandbox::WrittenFiles& sandbox;  // nothing can change its /out any more
  const ApprovedInputs& inputs;
  const Redactor& redactor;
  const ExportPlace& export_place;
  LayerDestination layer_destination;
};

// Also copies the outputs that may leave into the draft. It publishes nothing.
Judgement judge_job(const EndedJob& job, Inspector& inspector, supervisor::Supervisor& supervisor);

// The same judgement, but not accepted and with nothing exported.
Judgement withheld(Judgement judged);

}  // namespace policyc::acceptance
