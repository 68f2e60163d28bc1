#include "runtime/base/json.h"

#include <array>
#include <cmath>

namespace policyc {

Json::Json() = default;
Json::Json(bool value) : value_(value) {}
Json::Json(std::int64_t value) : value_(value) {}
Json::Json(double value) : value_(value) {
  if (std::trunc(value) == value && value >= -0x1p63 && value < 0x1p63) {
    value_ = static_cast<std::int64_t>(value);
  }
}
Json::Json(const char* value) : value_(std::string(value)) {}
Json::Json(std::string_view value) : value_(std::string(value)) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Object value) : value_(std::move(value)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

long double Json::number() const {
  if (const auto* integer = if_integer()) return static_cast<long double>(*integer);
  return std::get<double>(value_);
}

std::string_view Json::kind_name() const {
  constexpr std::array<std::string_view, 7> names{"null",   "boolean", "number", "number",
                                                  "string", "array",   "object"};
  return names[value_.index()];
}

const Json* Json::find(std::string_view key) const {
  const Object* members = if_object();
  if (members == nullptr) return nullptr;
  const auto found = members->find(key);
  return found == members->end() ? nullptr : &found->second;
}

bool Json::operator==(const Json& other) const { return value_ == other.value_; }

}  // namespace policyc
