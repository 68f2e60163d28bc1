// What is wrong with a schema or with scan rules, without a word of the file. A policy under review
// can name any file in the root, and diagnostics end up in public logs.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace policyc::compiler {

// Both give the place and the kind: "line 3, column 5: unknown keyword". Nothing for a good file.
std::optional<std::string> find_schema_mistake(std::string_view text);
std::optional<std::string> find_scan_mistake(std::string_view text);

}  // namespace policyc::compiler
