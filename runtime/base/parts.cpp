#include "runtime/base/parts.h"

#include <cstdint>

namespace policyc {

void add_part(std::string& bytes, std::string_view part) {
  const std::uint64_t length = part.size();
  bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(part);
}

std::string joined_parts(const std::vector<std::string>& parts) {
  std::string bytes;
  for (const std::string& part : parts) add_part(bytes, part);
  return bytes;
}

std::optional<std::vector<std::string>> split_parts(std::string_view bytes) {
  std::vector<std::string> parts;
  while (!bytes.empty()) {
    std::uint64_t length = 0;
    const std::size_t head = bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
    if (head < sizeof length || length > bytes.size() - head) return std::nullopt;
    parts.emplace_back(bytes.substr(head, length));
    bytes.remove_prefix(head + length);
  }
  return parts;
}

}  // namespace policyc
