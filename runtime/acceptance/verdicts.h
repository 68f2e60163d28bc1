// From what was observed to the four verdicts, acceptance and the exit status.
#pragma once

#include "runtime/format/bundle.h"
#include "runtime/format/receipt.h"

namespace policyc::acceptance {

// In a receipt's `unobserved`. No `expect` line about `denials` holds then.
inline constexpr std::string_view hidden_by_own_filter =
    "refused calls that a seccomp filter of the job's own answered first";

inline constexpr int not_accepted_status = 123;
inline constexpr int stopped_status = 124;
inline constexpr int refused_status = 125;

// Sets `execution` and `compliance`, from the termination, denials and limit events.
void judge_conduct(Receipt& receipt, const Bundle& bundle);
InspectionTask inspection_task(const Receipt& receipt, const Bundle& bundle);
// Sets the outputs and the other two verdicts.
void judge_results(Receipt& receipt, const Bundle& bundle, Result<InspectionReport> inspection);
void add_postcondition(Receipt& receipt, PostconditionResult result);
void decide_acceptance(Receipt& receipt);
// Those of an accepted job, or else the `when = always` ones that passed.
bool is_exportable(const Receipt& receipt, const Bundle& bundle, const InspectedFile& file);

int exit_status_of(const Receipt& receipt);

}  // namespace policyc::acceptance
