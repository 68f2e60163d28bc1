// Places in policy text.
#pragma once

#include <compare>
#include <cstdint>

namespace policyc::compiler {

// `Sources` numbers its texts from 1.
enum class SourceId : std::uint32_t {
  none = 0,
  ceiling_locations = UINT32_MAX,  // exists only while a policy is held against a ceiling
};

// Byte offsets into one source; `end` is exclusive.
struct Span {
  SourceId source = SourceId::none;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  auto operator<=>(const Span&) const = default;
};

}  // namespace policyc::compiler
