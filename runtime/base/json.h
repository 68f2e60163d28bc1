// A JSON value with a light header. Only json_parse.cpp sees nlohmann_json.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/base/result.h"

namespace policyc {

class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::map<std::string, Json, std::less<>>;

  Json();
  Json(bool value);
  Json(std::int64_t value);
  template <std::integral Integer>
  Json(Integer value) : Json(static_cast<std::int64_t>(value)) {}
  Json(double value);
  Json(const char* value);
  Json(std::string_view value);
  Json(std::string value);
  Json(Array value);
  Json(Object value);
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  // Each gives null for a value of another kind. A number is held as an integer exactly when it is
  // whole and fits in 64 signed bits, however it was written.
  [[nodiscard]] const bool* if_bool() const { return std::get_if<bool>(&value_); }
  [[nodiscard]] const std::int64_t* if_integer() const {
    return std::get_if<std::int64_t>(&value_);
  }
  [[nodiscard]] const double* if_double() const { return std::get_if<double>(&value_); }
  [[nodiscard]] const std::string* if_string() const { return std::get_if<std::string>(&value_); }
  [[nodiscard]] const Array* if_array() const { return std::get_if<Array>(&value_); }
  [[nodiscard]] const Object* if_object() const { return std::get_if<Object>(&value_); }
  Array* if_array() { return std::get_if<Array>(&value_); }
  Object* if_object() { return std::get_if<Object>(&value_); }

  [[nodiscard]] bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  [[nodiscard]] bool is_number() const { return if_integer() != nullptr || if_double() != nullptr; }
  // Of a number; exact for every integer.
  [[nodiscard]] long double number() const;
  // "null", "boolean", "number", "string", "array" or "object".
  [[nodiscard]] std::string_view kind_name() const;
  // A member of an object, or null.
  [[nodiscard]] const Json* find(std::string_view key) const;

  bool operator==(const Json& other) const;

 private:
  std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, Object> value_;
};

inline constexpr int json_depth_limit = 128;

// Strict: valid UTF-8, no duplicate keys, nothing after the value. A byte-order mark is skipped.
// Callers bound the size of `text`.
Result<Json> parse_json(std::string_view text, int depth_limit = json_depth_limit);
// RFC 8785. Bytes that are not UTF-8 become U+FFFD.
std::string canonical_json(const Json& value);
// The same text in pieces of about 64KiB, so that it is never held whole.
void write_canonical_json(const Json& value, const std::function<void(std::string_view)>& take);
// Indented, safe to show on a terminal, and ending in a newline.
std::string pretty_json(const Json& value);
// In quotes, on one line, and safe to show. JSON and the policy language read it alike.
std::string string_literal(std::string_view text);

}  // namespace policyc
