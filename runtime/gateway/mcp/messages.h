// JSON-RPC 2.0 as MCP uses it, and the protocol's versions.
#pragma once

#include <cstdint>
#include <expected>
#include <string>

#include "runtime/format/json.h"
#include "runtime/gateway/mcp/lines.h"

namespace policyc::mcp {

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
  bool is_stateless = false;  // it names a version that has no handshake
};

// The error is the response to send.
std::expected<Message, Json> read_message(const Line& line, Size longest);

Json error_response(const Json& id, ErrorCode code, std::string text, Json data = {});
Json response(const Message& request, Json::Object result);

// The response to any request but `tools/call`.
Json answer_at_once(const Message& request);

}  // namespace policyc::mcp
