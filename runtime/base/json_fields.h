// Structs to and from JSON, from one list of their fields.
//
//   void describe(auto& field, CountRange& range) {
//     field("least", range.least);
//     field("most", range.most);
//     field.optional("note", range.note);   // left out when it has its type's default value
//   }
//
// With that in namespace policyc, `encode(range)` and `decode<CountRange>(json)` work. Reading
// refuses unknown fields. An enum needs `names_of(Enum)`: the `choices` of its values, in order.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/json.h"
#include "runtime/base/units.h"

namespace policyc {

// An error's message starts with the path to the field, such as ".limits.memory: ".
Result<> read_json(const Json& json, bool& value);
Result<> read_json(const Json& json, std::int64_t& value);
Result<> read_json(const Json& json, std::uint64_t& value);
Result<> read_json(const Json& json, std::uint32_t& value);
Result<> read_json(const Json& json, std::string& value);
Result<> read_json(const Json& json, Size& value);
Result<> read_json(const Json& json, Duration& value);
Result<> read_json(const Json& json, Timestamp& value);
Result<> read_json(const Json& json, Digest& value);
Result<> read_json(const Json& json, Json& value);
Result<std::size_t> read_choice(const Json& json, std::span<const std::string_view> names);
Failure wrong_kind(const Json& json, std::string_view expected);
Failure inside_field(std::string_view name, Error error);
Failure inside_item(std::size_t index, Error error);
// Refuses a payload whose `format` is missing or newer than `newest`.
Result<> check_format(const Json& payload, std::int64_t newest);

constexpr auto choices(auto... names) { return std::array{std::string_view(names)...}; }

template <typename T>
  requires std::constructible_from<Json, T> && (!std::is_enum_v<T>)
Json encode(const T& value) {
  return value;
}
Json encode(Size value);
Json encode(Duration value);
Json encode(Timestamp value);
Json encode(const Digest& value);

struct FieldWriter {
  Json::Object members;

  void operator()(std::string_view name, const auto& value) { put(name, encode_field(value)); }
  template <typename T>
  void optional(std::string_view name, const T& value) {
    if (!is_default(value)) (*this)(name, value);
  }
  void put(std::string_view name, Json value);

 private:
  template <typename T>
  static Json encode_field(const T& value);
  template <typename T>
  static bool is_default(const T& value) {
    if constexpr (requires { value.has_value(); }) {
      return !value.has_value();
    } else if constexpr (requires { value.empty(); }) {
      return value.empty();
    } else {
      return value == T{};
    }
  }
};

class FieldReader {
 public:
  explicit FieldReader(const Json& object);

  void operator()(std::string_view name, auto& value) { read(name, value, true); }
  void optional(std::string_view name, auto& value) { read(name, value, false); }
  Result<> finish();

 private:
  template <typename T>
  void read(std::string_view name, T& value, bool required);
  const Json* take(std::string_view name, bool required);
  void note(std::string_view name, Result<> result);

  const Json& object_;
  std::vector<std::string_view> taken_;
  Result<> result_;
};

template <typename T>
concept Described = requires(FieldReader& field, T& value) { describe(field, value); };
template <typename T>
concept NamedEnum = std::is_enum_v<T> && requires(T value) { names_of(value); };

template <NamedEnum T>
std::string_view name_in(T value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <NamedEnum T>
Json encode(T value) {
  return name_in(value);
}

template <Described T>
Json encode(const T& value) {
  FieldWriter writer;
  // One `describe` serves both directions, and the writer changes nothing.
  describe(writer, const_cast<T&>(value));
  return std::move(writer.members);
}

template <typename T>
Json encode(const std::optional<T>& value);
template <typename T>
Json encode(const std::map<std::string, T>& entries);

template <typename T>
Json encode(const std::vector<T>& values) {
  Json::Array items;
  items.reserve(values.size());
  for (const T& value : values) items.push_back(encode(value));
  return items;
}

template <typename T>
Json encode(const std::optional<T>& value) {
  return value ? encode(*value) : Json();
}

template <typename T>
Json encode(const std::map<std::string, T>& entries) {
  FieldWriter writer;
  for (const auto& [name, value] : entries) writer.put(name, encode(value));
  return std::move(writer.members);
}

template <NamedEnum T>
Result<> read_json(const Json& json, T& value) {
  value = static_cast<T>(TRY(read_choice(json, names_of(value))));
  return {};
}

template <Described T>
Result<> read_json(const Json& json, T& value) {
  FieldReader reader(json);
  describe(reader, value);
  return reader.finish();
}

template <typename T>
Result<> read_json(const Json& json, std::optional<T>& value) {
  if (!json.is_null()) return read_json(json, value.emplace());
  value.reset();
  return {};
}

template <typename T>
Result<> read_json(const Json& json, std::vector<T>& values) {
  if (json.if_array() == nullptr) return wrong_kind(json, "an array");
  values.clear();
  for (const Json& item : *json.if_array()) {
    auto result = read_json(item, values.emplace_back());
    if (!result) return inside_item(values.size() - 1, std::move(result.error()));
  }
  return {};
}

template <typename T>
Result<> read_json(const Json& json, std::map<std::string, T>& entries) {
  if (json.if_object() == nullptr) return wrong_kind(json, "an object");
  for (const auto& [name, member] : *json.if_object()) {
    auto result = read_json(member, entries[name]);
    if (!result) return inside_field(name, std::move(result.error()));
  }
  return {};
}

template <typename T>
Json FieldWriter::encode_field(const T& value) {
  return encode(value);
}

template <typename T>
void FieldReader::read(std::string_view name, T& value, bool required) {
  if (const Json* member = take(name, required)) note(name, read_json(*member, value));
}

// Turns ".limits.memory: expected…" into "limits.memory: expected…".
Failure outermost(Error error);

template <typename T>
Result<T> decode(const Json& json) {
  T value{};
  if (auto result = read_json(json, value); !result) return outermost(std::move(result.error()));
  return value;
}

template <typename T>
Result<T> decode_text(std::string_view text) {
  return decode<T>(TRY(parse_json(text)));
}

}  // namespace policyc
