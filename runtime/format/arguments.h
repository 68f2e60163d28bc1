// Which arguments a `run` rule allows.
//
// A pattern without a wildcard matches only itself, and `[*]` stands for a star. As in a path, `*`
// stays inside one segment, and a segment that is just `**` stands for any number of segments. A
// wildcard is meant for a name, so it never matches what a program would read as something else:
//
//   "/code/*.py"    "/code/a.py"   but not "/code/../a.py"
//   "/in/*/a"       "/in/b/a"      but not "/in/./a" or "/in//a"
//   "*"             "a"            but not "-c", "+x", "@file", "" or a text of two lines
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc {

inline constexpr std::size_t argument_pattern_limit = 100;  // in one rule

using ArgumentPattern = std::optional<std::string>;  // none for `any`

// `arguments = ["/code/main.py", rest]`
struct AllowedArguments {
  std::vector<ArgumentPattern> patterns{};  // one for each argument
  bool has_rest = false;
  auto operator<=>(const AllowedArguments&) const = default;

  [[nodiscard]] bool allows_all() const { return patterns.empty() && has_rest; }
  [[nodiscard]] bool allows_count(std::size_t count) const {
    return has_rest ? count >= patterns.size() : count == patterns.size();
  }
  [[nodiscard]] bool allows(std::span<const std::string> arguments) const;
  // True only if this allows all that `other` does. It may miss an inclusion of two wildcards.
  [[nodiscard]] bool covers(const AllowedArguments& other) const;
};

Result<> check_argument_pattern(std::string_view pattern);
bool argument_matches(const ArgumentPattern& pattern, std::string_view argument);
// The argument that has `star` for each `*` of the pattern, and `stars` for each `**`.
std::string filled_pattern(std::string_view pattern, std::string_view star, std::string_view stars);

// As a policy writes it, on one printable line: ["/code/main.py", any, rest]
std::string to_string(const AllowedArguments& arguments);

}  // namespace policyc
