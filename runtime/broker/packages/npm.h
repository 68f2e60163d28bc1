// An npm registry's document about one package.
//
// A version that would be refused stays listed, but as deprecated, and `latest` moves back to one
// that would not. So npm picks another where its range allows that. Where it does not, npm asks for
// the file and is told why it cannot have it.
#pragma once

#include <string_view>

#include "runtime/broker/packages/release.h"

namespace policyc::broker {

// Without `objection`, nothing is written for the job.
Result<Metadata> read_npm_metadata(std::string text, const std::string& name,
                                   const Objection& objection);

}  // namespace policyc::broker
