#include "compiler/diagnostics/markup.h"

#include "runtime/base/result.h"
#include "runtime/base/text.h"

namespace policyc::compiler {

// Nothing is active inside a code span, and its fence is longer than any backticks within.
std::string code_span(std::string_view text) {
  constexpr std::size_t code_span_limit = 6'000;  // enough for the names of all syscalls
  const std::string inner = shortened(printable(text), code_span_limit);
  std::string fence = "`";
  while (inner.contains(fence)) fence += '`';
  const std::string_view padding = inner.empty() || inner.contains('`') ? " " : "";
  return fmt::format("{0}{1}{2}{1}{0}", fence, padding, inner);
}

std::string percent_encoded(std::string_view text, bool (*must_encode)(char)) {
  std::string encoded;
  for (const char letter : text) {
    encoded += must_encode(letter) ? fmt::format("%{:02X}", static_cast<unsigned char>(letter))
                                   : std::string(1, letter);
  }
  return encoded;
}

std::string github_data(std::string_view text) {
  return percent_encoded(text,
                         [](char letter) { return std::string_view("%\r\n").contains(letter); });
}

std::string github_property(std::string_view text) {
  return percent_encoded(printable(text),
                         [](char letter) { return std::string_view("%:,").contains(letter); });
}

}  // namespace policyc::compiler
