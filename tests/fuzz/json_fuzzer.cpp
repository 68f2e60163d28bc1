#include "runtime/base/json_document.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

void require_order(JsonView left, JsonView right) {
  require((left <=> right) == (0 <=> (right <=> left)), "order has one direction");
  if (!left.is_number() || !right.is_number() || left > right) return;
  require(parse_json(left.text())->number() <= parse_json(right.text())->number(),
          "numbers are in the order of their values");
}

}  // namespace

// The inspector's reader of JSON is judged by nlohmann_json's.
void fuzz(std::string_view input) {
  const auto document = require_round_trip(
      input, [](std::string_view text) { return JsonDocument::parse(text); },
      [](const JsonDocument& read) { return to_string(read.root()); });
  const Result<Json> other = parse_json(input);
  if (!document) {
    require(!other || document.error().message.contains(": a number "),
            "only a limit on numbers refuses what another reader takes");
    return;
  }
  const JsonView root = document->root();
  require(required(parse_json(to_string(root)), "what was written is JSON") ==
              required(other, "what is taken is JSON"),
          "both readers find the same value");
  for (std::size_t index = 0; index < root.part_count(); ++index) {
    require_order(root.part(index / 2), root.part(index));
    if (!root.is_object()) continue;
    require(root.find(root.name(index).text()) == root.part(index), "a member has its name");
  }
}

}  // namespace policyc
