// gVisor passes no host device through. These it has itself.
#pragma once

#include <array>
#include <string_view>

namespace policyc {

inline constexpr std::array<std::string_view, 5> gvisor_devices{
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"};

}  // namespace policyc
