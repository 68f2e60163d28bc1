// The layout that `show` and the approval screen share: a label, and lines beside it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace policyc::compiler {

using Lines = std::vector<std::string>;

// Only the first line has the label, and no text can pass for a label of its own.
std::string field(std::string_view label, const Lines& lines);
std::string field(std::string_view label, const std::string& line);
// Nothing in place of "none".
std::string field_if_any(std::string_view label, const Lines& lines);

template <typename Items, typename Describe>
Lines each(const Items& items, Describe describe) {
  Lines lines;
  lines.reserve(items.size());
  for (const auto& item : items) lines.push_back(describe(item));
  return lines;
}

}  // namespace policyc::compiler
