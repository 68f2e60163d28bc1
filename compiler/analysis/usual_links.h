// The compiler cannot see a host's symbolic links, but nearly every distribution has these.
#pragma once

#include <array>
#include <string_view>

namespace policyc {

struct UsualLink {
  std::string_view path;
  std::string_view target;
};

inline constexpr auto usual_links = std::to_array<UsualLink>({
    {"/bin", "/usr/bin"},
    {"/lib", "/usr/lib"},
    {"/lib64", "/usr/lib64"},
    {"/sbin", "/usr/sbin"},
    {"/var/run", "/run"},
});

}  // namespace policyc
