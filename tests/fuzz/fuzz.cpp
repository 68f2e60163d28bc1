// libFuzzer's entry points.
#include "tests/fuzz/fuzz.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>

#include "runtime/base/json.h"
#include "runtime/base/text.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

namespace policyc {
namespace {

void collect_values(Json& value, std::vector<Json*>& values) {
  values.push_back(&value);
  if (auto* items = value.if_array()) {
    for (Json& item : *items) collect_values(item, values);
  } else if (auto* members = value.if_object()) {
    for (auto& member : *members) collect_values(member.second, values);
  }
}

std::string mutate_text(std::string text) {
  const std::size_t size = text.size();
  text.resize(size + 16);
  text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
  return text;
}

// Changed bytes seldom leave JSON valid, so this changes one value and keeps the syntax.
std::string mutate_json(Json document, unsigned seed) {
  using Integer = std::numeric_limits<std::int64_t>;
  const Json::Array edges{
      {},    true, 0,   -1, 0.5,           1LL << 32,      (1LL << 53) - 1, Integer::max(),
      1e308, "",   "/", 1,  Json::Array{}, Json::Object{}, Integer::min()};
  std::mt19937 random(seed);
  std::vector<Json*> values;
  collect_values(document, values);
  Json& chosen = *values[random() % values.size()];
  const Json other = *values[random() % values.size()];

  if (random() % 3 == 0) {
    chosen = random() % 2 == 0 ? other : edges[random() % edges.size()];
  } else if (const auto* text = chosen.if_string()) {
    chosen = mutate_text(*text);
  } else if (auto* items = chosen.if_array()) {
    items->push_back(items->empty() ? other : items->front());
  } else if (auto* members = chosen.if_object(); members != nullptr && !members->empty()) {
    members->erase(std::next(members->begin(), static_cast<long>(random() % members->size())));
  } else {
    chosen = edges[random() % edges.size()];
  }
  return canonical_json(document);
}

}  // namespace

void require(bool holds, std::string_view property) {
  if (holds) return;
  std::fprintf(stderr, "this does not hold: %s\n", printable(property).c_str());
  std::abort();
}

}  // namespace policyc

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  policyc::fuzz({data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  if (seed % 4 != 0 && size > 0 && (data[0] == '{' || data[0] == '[')) {
    if (auto document = policyc::parse_json({data, size})) {
      const std::string text = policyc::mutate_json(std::move(*document), seed);
      if (text.size() <= capacity) return text.copy(data, capacity);
    }
  }
  return LLVMFuzzerMutate(data, size, capacity);
}
// NOLINTEND(readability-identifier-naming)
