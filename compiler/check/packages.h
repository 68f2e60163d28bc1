// A `packages` block is turned into the `network` blocks of its hosts, and terms that hold in them:
//
//   packages pip { ecosystem = pypi; registry = "a.example"; files = "b.example"; requests = 9 }
//
//   network pip_index { host = "a.example"; allow GET "/simple/*"; requests = 9 }
//   network pip_files { host = "b.example"; allow GET "/**"; requests = 9 }
//
// So whatever is asserted, compared or bounded of a network also holds of a registry. A policy may
// write blocks of those names too, and they merge as any others do.
#pragma once

#include <array>
#include <map>
#include <string>

#include "compiler/check/checker.h"
#include "compiler/check/draft.h"

namespace policyc::compiler {

// These belong to `network`, and a `packages` block takes them too.
inline constexpr auto settings_passed_on =
    std::to_array<std::string_view>({"addresses", "credential", "download", "expires", "port",
                                     "protocol", "redirects", "requests", "response"});

// Adds the `network` blocks to the draft, and gives the terms of each by its name.
std::map<std::string, PackagesBlock> add_registry_blocks(Checker& checker, Draft& draft,
                                                         const Policy& policy);

}  // namespace policyc::compiler
