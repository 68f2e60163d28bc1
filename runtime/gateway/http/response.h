// What the server sends back.
#pragma once

#include "runtime/gateway/core/gateway.h"
#include "runtime/net/head.h"

namespace policyc::gateway {

struct Response {
  unsigned status = 200;
  std::string_view type = "application/json";
  std::string body{};
  net::Fields fields{};
  std::string job_under_way{};  // the id of the job in the body, if that is queued or running
};

struct Status {
  unsigned number;
  std::string_view phrase;
  std::string_view code;  // of an error that the transport finds
  std::string_view meaning;
};
const std::vector<Status>& statuses();

Response response_of(const Reply& reply);
// In the shape of the core's errors.
Response refusal(unsigned status, std::string_view message);
std::string head_of(const Response& response, bool keeps_alive);

}  // namespace policyc::gateway
