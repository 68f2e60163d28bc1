// "Did you mean …?"
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc::compiler {

// The candidate that `written` is most likely a slip for, if any is near enough. Letter case is
// ignored, and a tie goes to the alphabetically first, so the candidates' order never matters.
std::optional<std::string> closest_name(std::string_view written,
                                        const std::vector<std::string_view>& candidates);

// The same for any range of strings, such as a std::vector<std::string>.
template <typename Names>
std::optional<std::string> closest_name(std::string_view written, const Names& candidates) {
  return closest_name(written, std::vector<std::string_view>(candidates.begin(), candidates.end()));
}

// The hint "did you mean `memory`?", or `otherwise` if no candidate is near.
template <typename Names = std::vector<std::string_view>>
std::string did_you_mean(std::string_view written, const Names& candidates,
                         std::string otherwise = {}) {
  const auto name = closest_name(written, candidates);
  return name ? "did you mean `" + *name + "`?" : std::move(otherwise);
}

}  // namespace policyc::compiler
