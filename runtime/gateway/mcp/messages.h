// JSON-RPC 2.0 as MCP uses it, and the protocol's versions.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>

#include "runtime/base/json.h"
#include "runtime/gateway/mcp/framing.h"

namespace policyc::gateway::mcp {

// The versions of the protocol, and how they differ for a server that offers only tools. What later
// ones added to tools and their results is optional, so one form of those suits them all.
struct Version {
  std::string_view name;
  bool is_stateless = false;  // no `initialize` and no `ping`: each request names its version
  bool has_batches = false;
  bool omits_unknown_id = false;  // of an error; JSON-RPC itself has null there
};

inline constexpr std::array<Version, 5> versions{{
    {.name = "2026-07-28", .is_stateless = true, .omits_unknown_id = true},
    {.name = "2025-11-25", .omits_unknown_id = true},
    {.name = "2025-06-18"},
    {.name = "2025-03-26", .has_batches = true},
    {.name = "2024-11-05"},
}};

inline constexpr const Version& stateless_version = versions[0];
// Also for a client that has not said which it speaks.
inline constexpr const Version& newest_with_handshake = versions[1];

inline const Version* version_named(std::string_view name) {
  const auto* found = std::ranges::find(versions, name, &Version::name);
  return found == versions.end() ? nullptr : found;
}

enum class ErrorCode : std::int16_t {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  header_mismatch = -32020,
  unsupported_version = -32022,
};

struct Message {
  Json id;             // null in a notification
  std::string method;  // empty in a response
  Json params = Json::Object{};
  const Version* version = &newest_with_handshake;
  Json::Array batch{};  // a batch has nothing else
};

// The error is the response to send. `agreed` is the version of the handshake.
std::expected<Message, Json> read_message(const Line& line, Size longest, const Version& agreed);
std::expected<Message, Json> read_batch_member(Json member, const Version& agreed);
Json refuse_version(const Json& id, std::string_view requested);
// With the line's id, if that can be found.
Json refuse_unread(const Line& line, ErrorCode code, std::string text);
std::string response_text(Json response, const Version& agreed);

Json error_response(const Json& id, ErrorCode code, std::string text, Json data = {});
Json response(const Message& request, Json::Object result);

// The version that a well-formed `initialize` agrees on, and null for any other request.
const Version* version_agreed_by(const Message& request);
// The response to any request but `tools/call`.
Json answer_at_once(const Message& request);

}  // namespace policyc::gateway::mcp
