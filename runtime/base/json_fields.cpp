#include "runtime/base/json_fields.h"

#include <limits>

#include "runtime/base/text.h"

namespace policyc {
namespace {

template <typename Integer>
Result<> read_integer(const Json& json, Integer& value, std::int64_t least, std::int64_t most) {
  const std::int64_t* integer = json.if_integer();
  if (integer == nullptr) return wrong_kind(json, "a whole number");
  if (*integer < least || *integer > most) return fail(": {} is out of range", *integer);
  value = static_cast<Integer>(*integer);
  return {};
}

template <typename T>
Result<> read_parsed(const Json& json, T& value, Result<T> (*parse)(std::string_view)) {
  if (json.if_string() == nullptr) return wrong_kind(json, "a string");
  value = TRY(within("", parse(*json.if_string())));
  return {};
}

constexpr auto largest = static_cast<std::int64_t>(largest_quantity);

}  // namespace

Result<> read_json(const Json& json, bool& value) {
  if (json.if_bool() == nullptr) return wrong_kind(json, "true or false");
  value = *json.if_bool();
  return {};
}

Result<> read_json(const Json& json, std::int64_t& value) {
  return read_integer(json, value, -largest, largest);
}

Result<> read_json(const Json& json, std::uint64_t& value) {
  return read_integer(json, value, 0, largest);
}

Result<> read_json(const Json& json, std::uint32_t& value) {
  return read_integer(json, value, 0, std::numeric_limits<std::uint32_t>::max());
}

Result<> read_json(const Json& json, std::string& value) {
  if (json.if_string() == nullptr) return wrong_kind(json, "a string");
  value = *json.if_string();
  return {};
}

Result<> read_json(const Json& json, Size& value) { return read_json(json, value.bytes); }

Result<> read_json(const Json& json, Duration& value) {
  return read_integer(json, value, 0, largest);
}

Result<> read_json(const Json& json, Timestamp& value) {
  return read_parsed(json, value, parse_timestamp);
}

Result<> read_json(const Json& json, Digest& value) {
  return read_parsed(json, value, parse_digest);
}

Result<> read_json(const Json& json, Json& value) {
  value = json;
  return {};
}

Result<std::size_t> read_choice(const Json& json, std::span<const std::string_view> names) {
  if (json.if_string() == nullptr) return wrong_kind(json, "a string");
  const auto found = std::ranges::find(names, *json.if_string());
  if (found == names.end()) return fail(": unknown value `{}`", shortened(*json.if_string(), 60));
  return static_cast<std::size_t>(found - names.begin());
}

Failure wrong_kind(const Json& json, std::string_view expected) {
  return fail(": expected {}, found a JSON {}", expected, json.kind_name());
}

Failure inside_field(std::string_view name, Error error) {
  error.message.insert(0, "." + shortened(name, 60));
  return Failure(std::move(error));
}

Failure inside_item(std::size_t index, Error error) {
  error.message.insert(0, fmt::format("[{}]", index));
  return Failure(std::move(error));
}

Failure outermost(Error error) {
  error.message.erase(0, error.message.find_first_not_of(".: "));
  return Failure(std::move(error));
}

Result<> check_format(const Json& payload, std::int64_t newest) {
  const Json* format = payload.find("format");
  if (format == nullptr || format->if_integer() == nullptr || *format->if_integer() < 1) {
    return fail("it has no `format` number");
  }
  if (*format->if_integer() > newest) {
    return fail("it has format {}, and this release reads up to {}; upgrade policyc",
                *format->if_integer(), newest);
  }
  return {};
}

Json encode(Size value) { return value.bytes; }
Json encode(Duration value) { return value.count(); }
Json encode(Timestamp value) { return to_string(value); }
Json encode(const Digest& value) { return to_string(value); }

void FieldWriter::put(std::string_view name, Json value) {
  members.emplace(name, std::move(value));
}

FieldReader::FieldReader(const Json& object) : object_(object) {
  if (object.if_object() == nullptr) result_ = wrong_kind(object, "an object");
}

const Json* FieldReader::take(std::string_view name, bool required) {
  if (!result_) return nullptr;
  const Json* member = object_.find(name);
  if (member != nullptr) taken_.push_back(name);
  if (member == nullptr && required) result_ = fail(": the field `{}` is missing", name);
  return member;
}

void FieldReader::note(std::string_view name, Result<> result) {
  if (!result) result_ = inside_field(name, std::move(result.error()));
}

Result<> FieldReader::finish() {
  if (!result_ || taken_.size() == object_.if_object()->size()) return result_;
  const auto unknown = std::ranges::find_if(*object_.if_object(), [this](const auto& member) {
    return std::ranges::find(taken_, member.first) == taken_.end();
  });
  return fail(": unknown field `{}`", shortened(unknown->first, 60));
}

}  // namespace policyc
