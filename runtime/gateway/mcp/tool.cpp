#include "runtime/gateway/mcp/tool.h"

#include "runtime/base/text.h"

namespace policyc::gateway::mcp {
namespace {

// Clients commonly give up on a call after 60 seconds.
constexpr std::int64_t usual_wait_seconds = 30;
constexpr std::int64_t most_wait_seconds = 50;

}  // namespace

Json no_arguments() {
  return Json::Object{
      {"type", "object"}, {"properties", Json::Object{}}, {"additionalProperties", false}};
}

Json with_property(Json schema, const std::string& name, Json property) {
  (*schema.if_object()->at("properties").if_object())[name] = std::move(property);
  return schema;
}

Json with_wait(Json schema) {
  return with_property(
      std::move(schema), "wait_seconds",
      Json::Object{
          {"type", "integer"},
          {"minimum", 0},
          {"maximum", most_wait_seconds},
          {"default", usual_wait_seconds},
          {"description",
           "How long to wait at most. Only if it is given does a call wait for approval too"}});
}

bool outwaits_people(const Json::Object& arguments) { return arguments.contains("wait_seconds"); }

Result<Duration> take_wait(Json::Object& arguments) {
  const auto given = arguments.extract("wait_seconds");
  if (!given) return seconds(usual_wait_seconds);
  const std::int64_t* count = given.mapped().if_integer();
  if (count == nullptr || *count < 0 || *count > most_wait_seconds)
    return fail("`wait_seconds` must be a whole number from 0 to {}", most_wait_seconds);
  return seconds(*count);
}

Result<> require_no_more(const Json::Object& arguments) {
  if (arguments.empty()) return {};
  return fail("this tool has no argument `{}`", shortened(arguments.begin()->first, 64));
}

Result<> check_size(const CallContext& context, const Json& arguments) {
  const Size largest = context.gateway.config()->largest_proposal;
  Size size;
  write_canonical_json(arguments, [&](std::string_view piece) { size.bytes += piece.size(); });
  if (size <= largest) return {};
  return of_kind(ErrorKind::too_large,
                 fail("the proposal is larger than {}; send less inline, or use an input folder",
                      to_string(largest)));
}

}  // namespace policyc::gateway::mcp
