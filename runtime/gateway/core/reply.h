// What a caller gets back, whichever transport it came by.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <expected>
#include "runtime/base/json.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/units.h"
#include "runtime/gateway/core/detour.h"

namespace policyc::gateway {

enum class Outcome : std::uint8_t {
  ok,
  invalid,
  forbidden,
  not_found,
  conflict,
  too_large,
  rate_limited,
  busy,
  stopping,
  failed
};

constexpr auto names_of(Outcome /*value*/) {
  return choices("ok", "invalid", "forbidden", "not_found", "conflict", "too_large", "rate_limited",
                 "busy", "stopping", "failed");
}

struct Reply {
  Outcome outcome = Outcome::ok;
  Json body;
  std::optional<Detour> detour{};
};

// For a reply about a job that has not ended.
inline constexpr Duration longest_wait = seconds(60);

// Its body is {"error": {"code": "busy", "message": "…"}}.
Reply refusal(Outcome outcome, std::string_view message);
inline std::unexpected<Reply> refuse(Outcome outcome, std::string_view message) {
  return std::unexpected(refusal(outcome, message));
}
// Any error that is not marked as the caller's doing is the gateway's own failure.
Outcome outcome_of(const Error& error);
// The id of the job in `reply` if that is waiting, queued or running, and otherwise empty.
std::string job_under_way(const Reply& reply);
bool waits_for_people(const Reply& reply);

}  // namespace policyc::gateway
