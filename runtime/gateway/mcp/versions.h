// The versions of the protocol, and how they differ for a server that offers only tools. What later
// ones added to tools and their results is optional, so one form of those suits them all.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace policyc::gateway::mcp {

struct Version {
  std::string_view name;
  bool is_stateless = false;  // no `initialize` and no `ping`: each request names its version
  bool has_batches = false;
  bool omits_unknown_id = false;  // of an error; JSON-RPC itself has null there
};

inline constexpr std::array<Version, 5> versions{{
    {.name = "2026-07-28", .is_stateless = true, .omits_unknown_id = true},
    {.name = "2025-11-25", .omits_unknown_id = true},
    {.name = "2025-06-18"},
    {.name = "2025-03-26", .has_batches = true},
    {.name = "2024-11-05"},
}};

inline constexpr const Version& stateless_version = versions[0];
// Also for a client that has not said which it speaks.
inline constexpr const Version& newest_with_handshake = versions[1];

inline const Version* version_named(std::string_view name) {
  const auto* found = std::ranges::find(versions, name, &Version::name);
  return found == versions.end() ? nullptr : found;
}

}  // namespace policyc::gateway::mcp
