// Tells the operator's `alert` command about attempts that somebody should look at.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

// Runs `command` at most once, in the home, with a JSON object on its standard input. Its failure
// is recorded in the evidence log.
Result<> raise_alerts(const Home& home, const std::vector<std::string>& command,
                      const Receipt& receipt);

}  // namespace policyc::evidence
