// What separates a job from the host.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace policyc {

enum class BoundaryKind : std::uint8_t { process, gvisor };  // the weakest first

constexpr std::array<std::string_view, 2> names_of(BoundaryKind /*value*/) {
  return {"process", "gvisor"};
}

constexpr std::string_view to_string(BoundaryKind boundary) {
  return names_of(boundary).at(static_cast<std::size_t>(boundary));
}

}  // namespace policyc
