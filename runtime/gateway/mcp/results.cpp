#include "runtime/gateway/mcp/results.h"

namespace policyc::gateway::mcp {
namespace {

// The official SDK closes the connection at a message of 10MiB.
constexpr Size largest_result = mebibytes(9);

// As structured content, and again as text.
std::size_t size_as_sent(const Json& value) {
  const std::string text = canonical_json(value);
  return text.size() + canonical_json(text).size();
}

Json* member(Json* parent, std::string_view key) {
  Json::Object* members = parent != nullptr ? parent->if_object() : nullptr;
  if (members == nullptr) return nullptr;
  const auto found = members->find(key);
  return found != members->end() ? &found->second : nullptr;
}

// Takes the content from a job's last outputs until the rest fits. Says whether it does.
bool make_fit(Json& body) {
  std::size_t size = size_as_sent(body);
  Json* outputs = member(member(member(&body, "result"), "untrusted"), "outputs");
  if (outputs == nullptr || outputs->if_array() == nullptr) return size <= largest_result.bytes;
  Json::Array& files = *outputs->if_array();
  for (auto file = files.rbegin(); file != files.rend() && size > largest_result.bytes; ++file) {
    const std::size_t before = size_as_sent(*file);
    Json::Object* members = file->if_object();
    if (members == nullptr || members->erase("text") + members->erase("base64") == 0) continue;
    (*members)["omitted"] = "it is too large for an MCP message";
    size = size - before + size_as_sent(*file);
  }
  return size <= largest_result.bytes;
}

}  // namespace

Json::Object tool_result(Reply reply) {
  if (!make_fit(reply.body))
    reply = refusal(Outcome::too_large, "the answer is too large for an MCP message");
  const bool is_error = reply.outcome != Outcome::ok;
  const Json text = Json::Object{{"type", "text"}, {"text", canonical_json(reply.body)}};
  Json::Object result{{"content", Json::Array{text}}, {"isError", is_error}};
  // Clients check structured content against the output schema even in an error.
  if (!is_error) result["structuredContent"] = std::move(reply.body);
  return result;
}

}  // namespace policyc::gateway::mcp
