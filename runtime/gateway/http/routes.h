// The routes, as one table that both the server and the OpenAPI description read.
#pragma once

#include <map>
#include "runtime/gateway/http/json_bodies.h"
#include "runtime/gateway/http/response.h"

namespace policyc::gateway {

inline constexpr std::int64_t longest_wait_seconds = longest_wait / seconds(1);

class Relay;
struct Route;

enum class Audience : std::uint8_t { callers, reviewers, both, anybody };

struct Call {
  const Route* route = nullptr;
  std::map<std::string, std::string> parts{};  // of the path, by their names in braces, decoded
  std::map<std::string, std::string> query{};  // all but `wait`
  Duration wait{};
  bool has_own_wait = false;
  const net::Head* head = nullptr;
  CallerPointer caller{};  // null on a route for anybody
  bool is_monitor = false;
  bool takes_events = false;

  // The server sets these while it carries the call out.
  Relay* relay = nullptr;  // in a cluster
  Placement placement = Placement::anywhere;
  ReceivedBody* body = nullptr;
  BodySource upload{};
  OutputListener listener{};                 // if the route can stream, and the client takes events
  std::function<void(Json)> send_message{};  // if it takes events
  std::function<bool()> is_abandoned{};
  std::function<bool()>
      begin_waiting{};  // for a call that came with no `wait`; false if it may not

  // The job's or the session's.
  [[nodiscard]] const std::string& id() const;
};

// In place of a schema's name, for a file.
inline constexpr std::string_view raw_bytes = "Bytes";

struct Route {
  std::string_view method;
  std::string_view path;  // a name in braces stands for one segment, and {path} for all the rest
  std::string_view name;
  std::string_view summary;
  std::string_view reply_schema;  // empty for text
  Audience audience = Audience::callers;
  bool can_wait = false;
  std::string_view body_schema{};                       // empty if it takes no body
  Response (*answer)(Gateway&, const Call&) = nullptr;  // may block, unless it is for anybody
  bool waits_itself = false;  // otherwise the server follows the job that `answer` gives
  Duration usual_wait{};
  bool can_stream = false;
  std::vector<std::string> query{};
};

const std::vector<Route>& routes();

// Fills in the route, and what the target says.
std::expected<Call, Response> find_route(const net::Head& request);

}  // namespace policyc::gateway
