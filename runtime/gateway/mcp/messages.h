// JSON-RPC 2.0 as MCP uses it, and the protocol's versions.
#pragma once

#include <cstdint>
#include <expected>
#include <string>

#include "runtime/base/json.h"
#include "runtime/gateway/mcp/lines.h"
#include "runtime/gateway/mcp/versions.h"

namespace policyc::gateway::mcp {

enum class ErrorCode : std::int16_t {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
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
