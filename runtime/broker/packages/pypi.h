// A Python index's page about one project, in JSON (PEP 691) or HTML (PEP 503).
//
// The job gets a page that the broker writes, so no client can read it in another way. A file that
// would be refused is marked as yanked. pip then takes it only if its version is pinned, and is
// told why it cannot have it.
#pragma once

#include <string_view>

#include "runtime/broker/packages/release.h"
#include "runtime/rules/network/url.h"

namespace policyc::broker {

// `page` is where `text` came from. Without `objection`, nothing is written for the job.
Result<Metadata> read_python_metadata(std::string_view text, const Url& page,
                                      const std::string& name, const Objection& objection);

}  // namespace policyc::broker
