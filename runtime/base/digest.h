// SHA-256.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/base/result.h"
#include "runtime/base/units.h"

namespace policyc {

struct Digest {
  std::array<std::uint8_t, 32> bytes{};
  [[nodiscard]] std::string hex() const;
  auto operator<=>(const Digest&) const = default;
};

std::string to_string(const Digest& digest);  // "sha256:…"
Result<Digest> parse_digest(std::string_view text);
Digest digest_of(std::string_view bytes);

struct Measured {
  Digest digest;
  Size size;
};

// Hashes `source` up to its end or `limit`, and writes the same bytes to `copy` unless that is -1.
Result<Measured> measure_file(int source, Size limit, int copy = -1);

}  // namespace policyc
