// Who proposed a job through a gateway. A request carries it, and the job's receipt repeats it.
#pragma once

#include <string>

namespace policyc {

struct ProposalOrigin {
  std::string caller;
  std::string tenant;
  std::string correlation_id;
  std::string traceparent{};  // W3C trace context, if the caller gave one
  bool operator==(const ProposalOrigin&) const = default;
};

void describe(auto& field, ProposalOrigin& origin) {
  field("caller", origin.caller);
  field("tenant", origin.tenant);
  field("correlation_id", origin.correlation_id);
  field.optional("traceparent", origin.traceparent);
}

}  // namespace policyc
