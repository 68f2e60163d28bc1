#include "compiler/diagnostics/line_hashes.h"

#include <map>

#include "runtime/base/result.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t hashed_units = 100;
constexpr std::uint64_t radix = 37;
constexpr char16_t end_mark = 0xffff;

// UTF-16 without blanks, and with one kind of line ending.
std::u16string significant_units(std::string_view text) {
  std::u16string units;
  for (char32_t previous = 0; !text.empty();) {
    const auto [value, length] = decode_utf8(text).value_or(CodePoint{0xfffd, 1});
    text.remove_prefix(length);
    if (value > 0xffff) {
      units += static_cast<char16_t>(0xd7c0 + (value >> 10));
      units += static_cast<char16_t>(0xdc00 + (value & 0x3ff));
    } else if (value != ' ' && value != '\t' && (value != '\n' || previous != '\r')) {
      units += value == '\r' ? u'\n' : static_cast<char16_t>(value);
    }
    previous = value;
  }
  return units + end_mark;
}

}  // namespace

// A hash of the text from the line's start on, and how many lines so far have had that hash.
std::vector<std::string> line_hashes(std::string_view text) {
  const std::u16string units = significant_units(text);
  std::vector<std::string> hashes;
  std::map<std::uint64_t, std::size_t> seen;
  for (std::size_t start = 0; start < units.size(); ++start) {
    if (start > 0 && units[start - 1] != u'\n') continue;
    std::uint64_t hash = 0;
    for (std::size_t at = start; at < start + hashed_units; ++at)
      hash = (hash * radix) + (at < units.size() ? units[at] : 0U);
    hashes.push_back(fmt::format("{:x}:{}", hash, ++seen[hash]));
  }
  return hashes;
}

}  // namespace policyc::compiler
