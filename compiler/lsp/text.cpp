#include "compiler/lsp/text.h"

#include <algorithm>

#include "compiler/syntax/parse.h"

namespace policyc::compiler::lsp {
namespace {

// The UTF-16 units of the character that this byte starts.
std::size_t units_of(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  if ((value & 0xC0U) == 0x80) return 0;
  return value >= 0xF0 ? 2 : 1;
}

}  // namespace

Text::Text(std::string_view saved)
    : plain_(with_plain_line_ends(saved)), has_mark_(saved.starts_with("\xEF\xBB\xBF")) {
  // To the protocol, a carriage return alone also ends a line, which it does not to SourceMgr.
  for (std::size_t index = 0; index < plain_.size(); ++index) {
    if (plain_[index] == '\n' || plain_[index] == '\r') line_starts_.push_back(index + 1);
  }
}

std::string_view Text::at(Extent extent) const {
  return plain().substr(std::min(extent.begin, plain_.size()), extent.end - extent.begin);
}

std::size_t Text::first_column(std::size_t line) const { return line == 0 && has_mark_ ? 1 : 0; }

std::size_t Text::offset(std::size_t line, std::size_t column) const {
  if (line >= line_starts_.size()) return plain_.size();
  const std::size_t end =
      line + 1 < line_starts_.size() ? line_starts_[line + 1] - 1 : plain_.size();
  std::size_t here = line_starts_[line];
  for (std::size_t units = first_column(line); here < end; ++here) {
    units += units_of(plain_[here]);
    if (units > column) break;
  }
  return here;
}

Json Text::position(std::size_t offset) const {
  const auto start = std::ranges::upper_bound(line_starts_, offset) - 1;
  const auto line = static_cast<std::size_t>(start - line_starts_.begin());
  std::size_t column = first_column(line);
  for (const char byte : at({*start, offset})) column += units_of(byte);
  return Json::Object{{"line", line}, {"character", column}};
}

Json Text::range(Extent extent) const {
  return Json::Object{{"start", position(extent.begin)}, {"end", position(extent.end)}};
}

Json Text::whole_range() const {
  return Json::Object{{"start", Json::Object{{"line", 0}, {"character", 0}}},
                      {"end", position(plain_.size())}};
}

}  // namespace policyc::compiler::lsp
