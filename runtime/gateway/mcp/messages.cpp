#include "runtime/gateway/mcp/messages.h"

#include "runtime/base/text.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/mcp/tools.h"

namespace policyc::gateway::mcp {
namespace {

constexpr std::size_t batch_limit = 1000;

std::string_view text_at(const Json& object, std::string_view key) {
  const Json* value = object.find(key);
  if (value == nullptr || value->if_string() == nullptr) return {};
  return *value->if_string();
}

// Null unless it is one that can be sent back unchanged.
Json id_of(const Json& message) {
  const Json* id = message.find("id");
  return id != nullptr && (id->if_integer() != nullptr || id->if_string() != nullptr) ? *id
                                                                                      : Json();
}

std::expected<Message, Json> with_own_version(Message request) {
  constexpr std::string_view version_key = "io.modelcontextprotocol/protocolVersion";
  constexpr std::string_view capabilities_key = "io.modelcontextprotocol/clientCapabilities";
  const auto lacks = [&](std::string_view kind, std::string_view key) {
    return std::unexpected(error_response(request.id, ErrorCode::invalid_params,
                                          fmt::format("`_meta` lacks the {} `{}`", kind, key)));
  };
  static const Json no_meta;
  const Json* given = request.params.find("_meta");
  const Json& meta = given != nullptr ? *given : no_meta;
  const Json* capabilities = meta.find(capabilities_key);
  if (meta.find(version_key) == nullptr && capabilities == nullptr &&
      request.method != "server/discover") {
    return request;
  }
  const std::string_view name = text_at(meta, version_key);
  if (name.empty()) return lacks("string", version_key);
  request.version = version_named(name);
  if (request.version == nullptr) return std::unexpected(refuse_version(request.id, name));
  if (request.version->is_stateless &&
      (capabilities == nullptr || capabilities->if_object() == nullptr)) {
    return lacks("object", capabilities_key);
  }
  return request;
}

std::expected<Message, Json> read_single(Json json, const Version& agreed) {
  Message message{
      .id = id_of(json), .method = std::string(text_at(json, "method")), .version = &agreed};
  const auto refuse = [&](const char* why) {
    return std::unexpected(error_response(message.id, ErrorCode::invalid_request, why));
  };
  Json::Object* members = json.if_object();
  if (members == nullptr) return refuse("a message must be one object");
  // Answering a response could start an endless exchange.
  if (!members->contains("method") && (members->contains("result") || members->contains("error")))
    return Message{};
  if (text_at(json, "jsonrpc") != "2.0") return refuse("`jsonrpc` must be \"2.0\"");
  if (message.method.empty()) return refuse("`method` must be a name");
  if (members->contains("id") && message.id.is_null())
    return refuse("`id` must be a string or a whole number of 64 bits");
  if (const auto params = members->find("params"); params != members->end())
    message.params = std::move(params->second);
  // A notification gets no answer, whatever is wrong with its parameters.
  if (message.id.is_null()) return message;
  if (message.params.if_object() == nullptr) return refuse("`params` must be an object");
  return with_own_version(std::move(message));
}

std::expected<Message, Json> read_batch(Json::Array members, const Version& agreed) {
  const auto refuse = [](std::string why) {
    return std::unexpected(error_response({}, ErrorCode::invalid_request, std::move(why)));
  };
  if (!agreed.has_batches) return refuse("only a session of version 2025-03-26 has batches");
  if (members.empty() || members.size() > batch_limit)
    return refuse(fmt::format("a batch must hold 1 to {} messages", batch_limit));
  return Message{.batch = std::move(members)};
}

Json server_info() { return Json::Object{{"name", "policygate"}, {"version", POLICYC_VERSION}}; }

Json::Object introduction() {
  return {{"capabilities", Json::Object{{"tools", Json::Object{}}}},
          {"instructions", instructions()}};
}

Json initialize(const Message& request) {
  const Version* agreed = version_agreed_by(request);
  if (agreed == nullptr)
    return error_response(request.id, ErrorCode::invalid_params, "`protocolVersion` is missing");
  Json::Object result = introduction();
  result["protocolVersion"] = agreed->name;
  result["serverInfo"] = server_info();
  return response(request, std::move(result));
}

Json cacheable_response(const Message& request, Json::Object result) {
  constexpr Duration freshness = seconds(3600);
  if (request.version->is_stateless)
    result.insert({{"ttlMs", freshness.count()}, {"cacheScope", "private"}});
  return response(request, std::move(result));
}

Json list_tools(const Message& request) {
  if (const Json* cursor = request.params.find("cursor"); cursor != nullptr && !cursor->is_null())
    return error_response(request.id, ErrorCode::invalid_params, "no such `cursor` was given out");
  return cacheable_response(request, {{"tools", tool_list()}});
}

}  // namespace

Json refuse_version(const Json& id, std::string_view requested) {
  return error_response(id, ErrorCode::unsupported_version,
                        "this version of the protocol is not supported",
                        Json::Object{{"supported", Json::Array{stateless_version.name}},
                                     {"requested", shortened(requested, 64)}});
}

Json refuse_unread(const Line& line, ErrorCode code, std::string text) {
  return error_response(id_of(parse_json(line.outline.text()).value_or(Json())), code,
                        std::move(text));
}

std::expected<Message, Json> read_message(const Line& line, Size longest, const Version& agreed) {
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
  if (Json::Array* members = parsed->if_array()) return read_batch(std::move(*members), agreed);
  return read_single(std::move(*parsed), agreed);
}

std::expected<Message, Json> read_batch_member(Json member, const Version& agreed) {
  auto message = read_single(std::move(member), agreed);
  if (!message || message->id.is_null()) return message;
  if (message->method != "initialize" && message->version->has_batches) return message;
  return std::unexpected(error_response(
      message->id, ErrorCode::invalid_request,
      "neither `initialize` nor a request of another version may be part of a batch"));
}

std::string response_text(Json response, const Version& agreed) {
  auto id = response.if_object()->extract("id");
  std::string text = canonical_json(response);
  if (!id && agreed.omits_unknown_id) return text;
  // Canonical JSON would round an id beyond 2^53.
  const std::int64_t* number = id ? id.mapped().if_integer() : nullptr;
  const std::string written =
      number != nullptr ? std::to_string(*number) : canonical_json(id ? id.mapped() : Json());
  return text.insert(1, "\"id\":" + written + ",");
}

Json error_response(const Json& id, ErrorCode code, std::string text, Json data) {
  Json::Object error{{"code", std::to_underlying(code)}, {"message", std::move(text)}};
  if (!data.is_null()) error["data"] = std::move(data);
  Json::Object message{{"jsonrpc", "2.0"}, {"error", std::move(error)}};
  if (!id.is_null()) message["id"] = id;
  return message;
}

Json response(const Message& request, Json::Object result) {
  if (request.version->is_stateless) {
    result["resultType"] = "complete";
    result["_meta"] = Json::Object{{"io.modelcontextprotocol/serverInfo", server_info()}};
  }
  Json::Object message{{"jsonrpc", "2.0"}, {"id", request.id}};
  message["result"] = std::move(result);
  return message;
}

const Version* version_agreed_by(const Message& request) {
  const std::string_view wanted = text_at(request.params, "protocolVersion");
  if (request.method != "initialize" || request.version->is_stateless || wanted.empty())
    return nullptr;
  const Version* known = version_named(wanted);
  return known != nullptr && !known->is_stateless ? known : &newest_with_handshake;
}

Json answer_at_once(const Message& request) {
  if (request.method == "tools/list") return list_tools(request);
  if (!request.version->is_stateless) {
    if (request.method == "initialize") return initialize(request);
    if (request.method == "ping") return response(request, {});
  } else if (request.method == "server/discover") {
    Json::Object result = introduction();
    result["supportedVersions"] = Json::Array{stateless_version.name};
    return cacheable_response(request, std::move(result));
  }
  return error_response(request.id, ErrorCode::method_not_found,
                        fmt::format("there is no method `{}`", shortened(request.method, 64)));
}

}  // namespace policyc::gateway::mcp
