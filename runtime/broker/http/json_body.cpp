#include "runtime/broker/http/json_body.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc::broker {
namespace {

bool is_json_type(std::string_view content_type) {
  const std::string lower = to_lower_ascii(content_type);
  const auto parts = split(lower, ';');
  const std::string_view type = trim(parts.at(0));
  const bool has_suffix = type.starts_with("application/") && type.ends_with("+json") &&
                          type.find_first_of(", \t") == std::string_view::npos;
  if (type != "application/json" && !has_suffix) return false;
  return std::all_of(parts.begin() + 1, parts.end(), [](std::string_view parameter) {
    return trim(parameter) == "charset=utf-8" || trim(parameter) == "charset=\"utf-8\"";
  });
}

}  // namespace

Result<> check_json_fields(const net::Fields& fields) {
  if (!values_of(fields, "content-encoding").empty()) return fail("it has a Content-Encoding");
  const auto types = values_of(fields, "content-type");
  if (types.size() != 1 || !is_json_type(types[0]))
    return fail("its Content-Type must be application/json, in UTF-8");
  return {};
}

Result<> check_json_body(std::string_view body, const Schema& schema) {
  const JsonDocument value = TRY(within("it is not JSON", JsonDocument::parse(body)));
  const auto violations = schema.validate(value);
  if (!violations.empty()) return fail("{}", to_string(violations.front()));
  return {};
}

}  // namespace policyc::broker
