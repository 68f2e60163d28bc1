// Policy → Bundle. Nothing here looks at the clock or the file system, so builds are reproducible.
#pragma once

#include <vector>

#include "compiler/model/policy.h"
#include "runtime/format/bundle.h"
#include "runtime/format/mount_table.h"

namespace policyc::compiler {

// Complete: it includes what every job has.
MountTable generate_mounts(const Policy& policy);
std::vector<AssertedPath> generate_asserted_paths(const std::vector<PathAssertion>& assertions);

BrokerRules generate_broker_rules(const Policy& policy);

std::vector<OutputContract> generate_output_contracts(const std::vector<OutputBlock>& outputs);
std::vector<Postcondition> generate_postconditions(const std::vector<Expectation>& expectations);

// For a policy that the analysis has passed. Fails only if a filter is too long for the kernel.
Result<Bundle> generate_bundle(const Policy& policy);

}  // namespace policyc::compiler
