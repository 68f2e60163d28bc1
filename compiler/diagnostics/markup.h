// Other people's text, made to stay text in a pull request and in a CI log.
#pragma once

#include <string>
#include <string_view>

namespace policyc::compiler {

// Short enough for a comment on GitHub.
inline constexpr std::size_t markdown_limit = 60'000;

std::string code_span(std::string_view text);
std::string percent_encoded(std::string_view text, bool (*must_encode)(char));
// The message of a workflow command, and the value of one of its properties.
std::string github_data(std::string_view text);
std::string github_property(std::string_view text);

}  // namespace policyc::compiler
