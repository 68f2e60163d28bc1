#include "runtime/gateway/core/reply.h"

#include "runtime/base/text.h"

namespace policyc::gateway {

Reply refusal(Outcome outcome, std::string_view message) {
  const Json::Object error{{"code", name_in(outcome)},
                           {"message", printable(shortened(message, 2000))}};
  return {outcome, Json::Object{{"error", error}}};
}

Outcome outcome_of(const Error& error) {
  switch (error.kind) {
    case ErrorKind::invalid_proposal:
      return Outcome::invalid;
    case ErrorKind::forbidden:
      return Outcome::forbidden;
    case ErrorKind::too_large:
      return Outcome::too_large;
    case ErrorKind::unavailable:
      return Outcome::busy;
    default:
      return Outcome::failed;
  }
}

bool waits_for_people(const Reply& reply) {
  const Json* state = reply.body.find("state");
  return state != nullptr && *state == "waiting";
}

std::string job_under_way(const Reply& reply) {
  const Json* state = reply.body.find("state");
  // The answer to a step has a state too.
  const Json* id = reply.body.find("job_id");
  if (id == nullptr || state == nullptr ||
      (*state != "waiting" && *state != "queued" && *state != "running"))
    return "";
  return *id->if_string();
}

}  // namespace policyc::gateway
