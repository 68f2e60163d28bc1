#include "compiler/describe/fields.h"

#include <fmt/format.h>

#include "runtime/base/text.h"

namespace policyc::compiler {

std::string field(std::string_view label, const Lines& lines) {
  std::string text;
  for (const std::string& line : lines.empty() ? Lines{"none"} : lines) {
    text += fmt::format("{:<12} {}\n", text.empty() ? label : "", printable(line));
  }
  return text;
}

std::string field(std::string_view label, const std::string& line) {
  return field(label, Lines{line});
}

std::string field_if_any(std::string_view label, const Lines& lines) {
  return lines.empty() ? "" : field(label, lines);
}

}  // namespace policyc::compiler
