#include "runtime/rules/packages/lockfile.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "runtime/base/base64.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

struct Algorithm {
  std::string_view name;
  std::size_t size;
};

constexpr auto algorithms =
    std::to_array<Algorithm>({{"sha512", 64}, {"sha384", 48}, {"sha256", 32}, {"sha1", 20}});

std::optional<std::string> from_hex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() >= 2; digits.remove_prefix(2)) {
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.begin() + 2, byte, 16).ptr != digits.begin() + 2)
      return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// `text` follows the algorithm's name.
std::optional<std::string> value_in(std::string_view text, std::size_t size) {
  constexpr std::size_t longest_gap = 8;  // as in `"sha256": "…"`
  if (text.starts_with('-')) return decode_base64(text.substr(1, ((4 * size) + 2) / 3));
  const std::size_t gap = text.substr(0, longest_gap).find_first_not_of(":= \"'");
  if (gap == 0 || gap == std::string_view::npos) return std::nullopt;
  return from_hex(text.substr(gap, 2 * size));
}

std::string_view without_comment(std::string_view line) {
  for (std::size_t at = line.find('#'); at != std::string_view::npos; at = line.find('#', at + 1)) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  }
  return line;
}

}  // namespace

std::vector<Checksum> checksums_in(std::string_view text) {
  std::vector<Checksum> found;
  for (const auto& [name, size] : algorithms) {
    for (std::size_t at = text.find(name); at != std::string_view::npos;
         at = text.find(name, at + 1)) {
      if (auto bytes = value_in(text.substr(at + name.size()), size);
          bytes && bytes->size() == size)
        found.push_back({std::string(name), std::move(*bytes)});
    }
  }
  return found;
}

std::set<Checksum> locked_checksums(std::string saved) {
  std::string text = from_saved_text(std::move(saved));
  std::ranges::replace(text, '\r', '\n');
  std::set<Checksum> locked;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    for (Checksum& checksum : checksums_in(without_comment(line)))
      locked.insert(std::move(checksum));
  }
  return locked;
}

}  // namespace policyc
