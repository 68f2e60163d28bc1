// Policy → what a job may take in, use and give out.
#pragma once

#include <vector>

#include "compiler/model/policy.h"

namespace policyc::compiler {

ProcessRules generate_process_rules(const ProcessBlock& process);
Limits generate_limits(const LimitsBlock& limits);
std::vector<InputContract> generate_input_contracts(const std::vector<InputBlock>& inputs);
std::vector<OutputContract> generate_output_contracts(const std::vector<OutputBlock>& outputs);
ApprovalRule generate_approval_rule(const ApprovalBlock& approval);
std::vector<Postcondition> generate_postconditions(const std::vector<Expectation>& expectations);

}  // namespace policyc::compiler
