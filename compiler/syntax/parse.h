// Text to syntax tree.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/syntax/tree.h"
#include "runtime/base/units.h"

namespace policyc::compiler {

inline constexpr Size policy_size_limit = mebibytes(4);
inline constexpr std::size_t token_limit = 500'000;    // in one file
inline constexpr std::size_t nesting_limit = 32;       // brackets; `not` or `-` in a row; `.a.b`
inline constexpr std::size_t operator_limit = 1024;    // in one statement
inline constexpr std::size_t error_count_limit = 200;  // checking stops here

// Drops a UTF-8 byte-order mark and turns CRLF into LF. Spans refer to the result.
std::string with_plain_line_ends(std::string_view saved);

// Statements with errors are marked as broken. There is no tree at all if the file's structure is
// lost: a wrong encoding, a passed limit, or braces that do not pair.
std::optional<SyntaxTree> parse_policy_text(std::string_view text, SourceId source,
                                            Diagnostics& diagnostics);

// A piece of policy text on one line, without its comments.
std::string on_one_line(std::string_view text);

}  // namespace policyc::compiler
