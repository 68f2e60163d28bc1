// What separates a job from the host.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace policyc {

enum class Boundary : std::uint8_t { process, gvisor };  // the weakest first

constexpr std::array<std::string_view, 2> names_of(Boundary /*value*/) {
  return {"process", "gvisor"};
}

constexpr std::string_view to_string(Boundary boundary) {
  return names_of(boundary).at(static_cast<std::size_t>(boundary));
}

}  // namespace policyc
