// What a request's files and a receipt show that a policy lacks.
#pragma once

#include "compiler/learn/addition.h"
#include "compiler/model/policy.h"
#include "runtime/format/receipt.h"
#include "runtime/request/proposal.h"

namespace policyc::compiler {

// Inputs, standard input and room for the code.
Result<Additions> request_needs(const Proposal& proposal, const Policy& policy);

void add_syscall_needs(const Receipt& receipt, Needs& needs);
// `written` is the policy before any addition.
void add_output_needs(const Receipt& receipt, const Policy& written, Needs& needs);
void add_limit_needs(const Receipt& receipt, const Policy& written, Needs& needs);
// These are never part of a trial.
void add_host_needs(const Receipt& receipt, const Policy& written, Needs& needs);

// Measured use with headroom, for each limit that `written` leaves open.
Additions measured_limits(const Usage& usage, const Policy& written);

}  // namespace policyc::compiler
