// The routes, as one table that both the server and the OpenAPI description read.
#pragma once

#include "runtime/gateway/http/response.h"

namespace policyc::gateway {

inline constexpr std::int64_t longest_wait_seconds = longest_wait / seconds(1);

struct Route;

struct Call {
  const Route* route = nullptr;
  const Caller* caller = nullptr;  // null on a public route
  bool is_monitor = false;
  std::string job_id{};
  Duration wait{};
  bool has_own_wait = false;
  std::string body{};
  bool wants_events = false;
  OutputListener listener{};  // set if so, while it is carried out
};

struct Route {
  std::string_view method;
  std::string_view path;  // a name in braces stands for one segment
  std::string_view name;
  std::string_view summary;
  std::string_view reply_schema;  // empty for text
  bool is_public = false;
  bool can_wait = false;
  std::string_view body_schema{};                       // empty if it takes no body
  Response (*answer)(Gateway&, const Call&) = nullptr;  // may block, unless it is public
  bool waits_itself = false;  // otherwise the server follows the job that `answer` gives
  Duration usual_wait{};
  bool can_stream = false;
};
const std::vector<Route>& routes();

// Fills in the route, the job and the wait.
std::expected<Call, Response> find_route(const net::Head& request);

}  // namespace policyc::gateway
