// What return values mean: to the kernel, and to the supervisor.
#pragma once

#include <string>
#include <vector>

#include "compiler/prove/demands.h"
#include "runtime/format/syscall_filter.h"

namespace policyc::compiler::proof {

// For a filter that carries out the policy's actions itself.
WordSet standalone_results(const Decision& decision);
// For the filter of a bundle, which hands refusals to the supervisor.
WordSet supervised_results(const Decision& decision);
// For the supervisor's program, which returns a position in `refusals`.
Encoding answer_results(const std::vector<Refusal>& refusals);

// "deny with EPERM (team.policy:12)"
std::string describe_decision(const Decision& decision);
std::string describe_kernel_result(std::uint32_t result);
std::string describe_answer(const std::vector<Refusal>& refusals, std::uint32_t result);

}  // namespace policyc::compiler::proof
