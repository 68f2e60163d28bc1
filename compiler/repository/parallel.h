// Work on many files at once.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace policyc::compiler {

// Calls `work` once with each number below `count`, on as many threads as this process has
// processors. Each call should write only to a place of its own, such as `results[index]`.
void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

// What `work` gives for each item, in their order.
template <typename Item, typename Work>
auto map_in_parallel(const std::vector<Item>& items, const Work& work) {
  using Value = std::invoke_result_t<Work, const Item&>;
  std::vector<std::optional<Value>> slots(items.size());
  for_each_in_parallel(items.size(),
                       [&](std::size_t index) { slots[index].emplace(work(items[index])); });
  std::vector<Value> values;
  values.reserve(slots.size());
  for (std::optional<Value>& slot : slots) values.push_back(std::move(*slot));
  return values;
}

}  // namespace policyc::compiler
