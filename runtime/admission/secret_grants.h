// Whether this host gives a bundle the secrets that it uses.
#pragma once

#include "runtime/home/host_settings.h"
#include "runtime/format/broker_rules.h"
#include "runtime/format/receipt.h"

namespace policyc::admission {

// `receipt` says who signed the bundle, and whether the job is self-approved.
Result<> check_secret_grants(const HostSettings& settings, const BrokerRules& rules,
                             const Receipt& receipt);

}  // namespace policyc::admission
