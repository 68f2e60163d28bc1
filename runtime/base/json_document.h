// JSON that a job wrote, or that judges it. Unlike `Json` it cannot be changed, takes 8 bytes for a
// value beside the text, and keeps each number as it was written.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "runtime/base/json.h"

namespace policyc {

inline constexpr std::size_t json_number_length_limit = 4096;

// An `integer` is a number that is written without a point or an exponent.
enum class JsonKind : std::uint8_t { null, no, yes, integer, number, string, array, object };

// A string or a number is a piece of the text. The parts of an array or an object are a run of
// nodes; an object has names and values in turn, sorted by name.
struct JsonNode {
  static constexpr unsigned size_bits = 29;
  std::uint32_t start;
  std::uint32_t size : size_bits;
  std::uint32_t kind : 3;
};

struct JsonStorage {
  std::string text;  // with each string decoded in its place
  std::unique_ptr<JsonNode[]> nodes;
};

// A value in a document, which must outlive it.
class JsonView {
 public:
  JsonView() = default;  // null
  JsonView(const JsonStorage* storage, const JsonNode* node) : storage_(storage), node_(node) {}

  [[nodiscard]] JsonKind kind() const {
    return node_ != nullptr ? static_cast<JsonKind>(node_->kind) : JsonKind::null;
  }
  // "null", "boolean", "number", "string", "array" or "object".
  [[nodiscard]] std::string_view kind_name() const;
  [[nodiscard]] bool is_null() const { return kind() == JsonKind::null; }
  [[nodiscard]] bool is_true() const { return kind() == JsonKind::yes; }
  [[nodiscard]] bool is_bool() const { return is_true() || kind() == JsonKind::no; }
  [[nodiscard]] bool is_number() const {
    return kind() == JsonKind::integer || kind() == JsonKind::number;
  }
  [[nodiscard]] bool is_string() const { return kind() == JsonKind::string; }
  [[nodiscard]] bool is_array() const { return kind() == JsonKind::array; }
  [[nodiscard]] bool is_object() const { return kind() == JsonKind::object; }

  // A string's content, or a number's spelling.
  [[nodiscard]] std::string_view text() const {
    return {storage_->text.data() + node_->start, node_->size};
  }
  // Of a number that is whole and fits, however it was written.
  [[nodiscard]] std::optional<std::int64_t> integer() const;

  // The parts are an array's items or an object's values. Other kinds have none.
  [[nodiscard]] std::size_t part_count() const {
    return is_array() || is_object() ? node_->size : 0;
  }
  [[nodiscard]] JsonView part(std::size_t index) const {
    return child(is_object() ? 2 * index + 1 : index);
  }
  [[nodiscard]] auto parts() const {
    return std::views::iota(std::size_t{0}, part_count()) |
           std::views::transform([*this](std::size_t index) { return part(index); });
  }
  // Of an object's part.
  [[nodiscard]] JsonView name(std::size_t index) const { return child(2 * index); }
  [[nodiscard]] std::optional<JsonView> find(std::string_view key) const;
  // Characters of a string, or else parts.
  [[nodiscard]] std::size_t length() const;

  // The same for two views only if they show one place in one document.
  [[nodiscard]] const JsonNode* identity() const { return node_; }

  // Some total order in which exactly the equal values are equivalent, and numbers ascend.
  std::weak_ordering operator<=>(const JsonView& other) const;
  bool operator==(const JsonView& other) const { return std::is_eq(*this <=> other); }

 private:
  [[nodiscard]] JsonView child(std::size_t index) const {
    return {storage_, &storage_->nodes[node_->start + index]};
  }

  const JsonStorage* storage_ = nullptr;
  const JsonNode* node_ = nullptr;
};

// Copies share their values.
class JsonDocument {
 public:
  // As strict as `parse_json`.
  static Result<JsonDocument> parse(std::string_view text, int depth_limit = json_depth_limit);

  JsonDocument() = default;  // null
  // Not for text from outside, whose large numbers `Json` has already rounded.
  explicit JsonDocument(const Json& value);

  [[nodiscard]] JsonView root() const {
    return storage_ ? JsonView(storage_.get(), storage_->nodes.get()) : JsonView();
  }

 private:
  std::shared_ptr<const JsonStorage> storage_;
};

// Without spaces, and with numbers as they were written.
std::string to_string(JsonView value);

}  // namespace policyc
