// Requests, answers and refusals as E2B's SDKs have them. Three dialects share one port: REST with
// JSON, Connect's RPC with JSON, and the cells' lines of JSON.
#pragma once

#include <expected>
#include <functional>
#include <map>
#include <string>

#include "runtime/base/json_fields.h"
#include "runtime/gateway/core/gateway.h"
#include "runtime/gateway/store/uploads.h"
#include "runtime/net/head.h"

namespace policyc::gateway::e2b {

// The SDKs choose their kind of error by this.
enum class Cause : std::uint8_t {
  invalid,
  unauthenticated,
  forbidden,
  not_found,
  exists,
  conflict,
  too_large,
  no_space,
  rate_limited,
  late,
  ended,  // the sandbox has
  busy,
  unsupported,
  failed
};

struct Refusal {
  Cause cause;
  std::string message;
  bool has_wrong_token = false;
  std::optional<Detour> detour{};
};

template <typename T = void>
using OrRefusal = std::expected<T, Refusal>;

inline std::unexpected<Refusal> refuse(Cause cause, std::string message) {
  return std::unexpected(Refusal{cause, std::move(message)});
}
Refusal refusal_of(const Reply& reply);

// TRY, for a function that gives a Refusal.
#define E2B_TRY(expression)                                               \
  __extension__({                                                         \
    auto attempted = (expression);                                        \
    if (!attempted) return std::unexpected(std::move(attempted.error())); \
    *std::move(attempted);                                                \
  })

struct Answer {
  unsigned status = 200;
  std::string_view type = "application/json";
  std::string body{};  // the last of it, if some has been sent
  net::Fields fields{};
  std::string phrase = "OK";
  bool is_cut = false;  // what has been sent is not all, and the client must not think so
  bool has_wrong_token = false;
  std::optional<Detour> detour{};
};

Answer json_answer(const Json& body, unsigned status = 200);
Answer empty_answer();

enum class Dialect : std::uint8_t { rest, rpc, rpc_stream, cells };

Answer answer_of(const Refusal& refusal, Dialect dialect);

inline constexpr std::string_view rpc_stream_type = "application/connect+json";
// One message of a stream, and the frame that ends one.
std::string rpc_frame(const Json& message);
Answer rpc_stream_end(const Json& last = Json::Object{});
// The one message of a stream's request.
Result<std::string_view> unframed(std::string_view body);

// A JSON string in ASCII, since the SDK decodes each piece of a stream by itself. Bytes that are no
// UTF-8 become U+FFFD.
std::string ascii_literal(std::string_view text);
// The same replacement, for a name that a job chose.
std::string as_unicode(std::string_view text);

// As a form encodes it. Of a name that repeats, the values are joined by commas.
std::map<std::string, std::string> parse_query(std::string_view query);

// The server's side of one call. Each function may be used only on the call's own thread.
struct Channel {
  BodySource body;
  // Sends a part of an answer with the status 200, and is false once the client has gone.
  std::function<bool(std::string_view type, std::string_view bytes)> send;
  std::function<bool()> has_left;
  Placement placement = Placement::anywhere;
  AskMember ask_member{};  // empty on one machine, and when a member is asking
};

// A member that `T` lacks is refused, so that no option is ignored.
template <typename T>
OrRefusal<T> decoded(const Json& body) {
  auto value = decode<T>(body);
  if (!value) return refuse(Cause::invalid, value.error().message);
  return std::move(*value);
}

}  // namespace policyc::gateway::e2b
