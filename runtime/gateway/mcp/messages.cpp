#include "runtime/gateway/mcp/messages.h"

#include <algorithm>
#include <array>

#include "runtime/gateway/core/value_limit.h"
#include "runtime/gateway/mcp/tools.h"
#include "runtime/support/text.h"

namespace policyc::mcp {
namespace {

// Newest first. What later ones added to tools is optional, so one answer suits them all.
constexpr std::array<std::string_view, 4> handshake_versions{"2025-11-25", "2025-06-18",
                                                             "2025-03-26", "2024-11-05"};
constexpr std::string_view stateless_version = "2026-07-28";

std::string_view text_at(const Json& object, std::string_view key) {
  const Json* value = object.find(key);
  if (value == nullptr || value->if_string() == nullptr) return {};
  return *value->if_string();
}

bool has_handshake(std::string_view version) {
  return std::ranges::find(handshake_versions, version) != handshake_versions.end();
}

// Null unless it is one that can be sent back unchanged.
Json id_of(const Json& message) {
  constexpr auto largest = static_cast<std::int64_t>(largest_quantity);
  const Json* id = message.find("id");
  if (id == nullptr) return {};
  const std::int64_t* number = id->if_integer();
  const bool is_exact = number != nullptr && -largest <= *number && *number <= largest;
  return is_exact || id->if_string() != nullptr ? *id : Json();
}

Json refuse_unread(const Line& line, ErrorCode code, std::string text) {
  return error_response(id_of(parse_json(line.outline.text()).value_or(Json())), code,
                        std::move(text));
}

std::expected<Message, Json> with_version_checked(Message request) {
  const Json* meta = request.params.find("_meta");
  constexpr std::string_view version_key = "io.modelcontextprotocol/protocolVersion";
  if (request.id.is_null() || meta == nullptr || meta->find(version_key) == nullptr) return request;
  const std::string_view version = text_at(*meta, version_key);
  if (has_handshake(version)) return request;
  if (version != stateless_version) {
    return std::unexpected(error_response(
        request.id, ErrorCode::unsupported_version, "this version of the protocol is not supported",
        Json::Object{{"supported", Json::Array{stateless_version}},
                     {"requested", shortened(version, 64)}}));
  }
  const Json* capabilities = meta->find("io.modelcontextprotocol/clientCapabilities");
  if (capabilities == nullptr || capabilities->if_object() == nullptr) {
    return std::unexpected(
        error_response(request.id, ErrorCode::invalid_params,
                       "`_meta` lacks the object `io.modelcontextprotocol/clientCapabilities`"));
  }
  request.is_stateless = true;
  return request;
}

Json server_info() { return Json::Object{{"name", "policygate"}, {"version", POLICYC_VERSION}}; }

Json::Object introduction() {
  return {{"capabilities", Json::Object{{"tools", Json::Object{}}}},
          {"instructions", instructions()}};
}

Json initialize(const Message& request) {
  const std::string_view wanted = text_at(request.params, "protocolVersion");
  if (wanted.empty())
    return error_response(request.id, ErrorCode::invalid_params, "`protocolVersion` is missing");
  Json::Object result = introduction();
  result["protocolVersion"] = has_handshake(wanted) ? wanted : handshake_versions.front();
  result["serverInfo"] = server_info();
  return response(request, std::move(result));
}

Json cacheable_response(const Message& request, Json::Object result) {
  constexpr Duration freshness = seconds(3600);
  if (request.is_stateless)
    result.insert({{"ttlMs", freshness.milliseconds}, {"cacheScope", "private"}});
  return response(request, std::move(result));
}

}  // namespace

std::expected<Message, Json> read_message(const Line& line, Size longest) {
  if (line.is_too_long) {
    return std::unexpected(refuse_unread(
        line, ErrorCode::invalid_request,
        fmt::format("the message is larger than {}; send less inline, or use an input folder",
                    to_string(longest))));
  }
  if (has_too_many_values(line.text)) {
    return std::unexpected(
        refuse_unread(line, ErrorCode::invalid_request,
                      fmt::format("the message has more than {} JSON values; send fewer files "
                                  "inline, or use an input folder",
                                  json_value_limit)));
  }
  auto parsed = parse_json(line.text);
  if (!parsed) {
    return std::unexpected(
        refuse_unread(line, ErrorCode::parse_error,
                      "the line is not valid JSON: " + shortened(parsed.error().message, 300)));
  }

  Message message{.id = id_of(*parsed), .method = std::string(text_at(*parsed, "method"))};
  const auto refuse = [&](const char* why) {
    return std::unexpected(error_response(message.id, ErrorCode::invalid_request, why));
  };
  Json::Object* members = parsed->if_object();
  if (members == nullptr) return refuse("a line must hold one object; batches are not supported");
  // Answering a response could start an endless exchange.
  if (!members->contains("method") && (members->contains("result") || members->contains("error")))
    return Message{};
  if (text_at(*parsed, "jsonrpc") != "2.0") return refuse("`jsonrpc` must be \"2.0\"");
  if (message.method.empty()) return refuse("`method` must be a name");
  if (members->contains("id") && message.id.is_null())
    return refuse("`id` must be a string or a whole number below 2^53");
  if (const auto params = members->find("params"); params != members->end()) {
    if (params->second.if_object() == nullptr) return refuse("`params` must be an object");
    message.params = std::move(params->second);
  }
  return with_version_checked(std::move(message));
}

Json error_response(const Json& id, ErrorCode code, std::string text, Json data) {
  Json::Object error{{"code", std::to_underlying(code)}, {"message", std::move(text)}};
  if (!data.is_null()) error["data"] = std::move(data);
  Json::Object message{{"jsonrpc", "2.0"}, {"error", std::move(error)}};
  // Unlike plain JSON-RPC, MCP has no null id.
  if (!id.is_null()) message["id"] = id;
  return message;
}

Json response(const Message& request, Json::Object result) {
  if (request.is_stateless) {
    result["resultType"] = "complete";
    result["_meta"] = Json::Object{{"io.modelcontextprotocol/serverInfo", server_info()}};
  }
  Json::Object message{{"jsonrpc", "2.0"}, {"id", request.id}};
  message["result"] = std::move(result);
  return message;
}

Json answer_at_once(const Message& request) {
  if (request.method == "initialize") return initialize(request);
  if (request.method == "ping") return response(request, {});
  if (request.method == "tools/list") return cacheable_response(request, {{"tools", tool_list()}});
  if (request.method == "server/discover" && request.is_stateless) {
    Json::Object result = introduction();
    result["supportedVersions"] = Json::Array{stateless_version};
    return cacheable_response(request, std::move(result));
  }
  return error_response(request.id, ErrorCode::method_not_found,
                        fmt::format("there is no method `{}`", shortened(request.method, 64)));
}

}  // namespace policyc::mcp
