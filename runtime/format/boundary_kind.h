// What separates a job from the host, and what the compiler must know of each kind.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace policyc {

// One row for each boundary, the weakest first: its name in policies and signed files, and then its
// BoundaryTraits. The language's vocabulary, `diff` and ceilings follow from the rows.
// clang-format off
#define POLICYC_BOUNDARY_KINDS(ROW) \
  ROW(process, .title = "the process boundary") \
  ROW(gvisor, .title = "gVisor", .has_own_kernel = true) \
  ROW(microvm, .title = "a microVM", .has_own_kernel = true, .needs_guest = true)
// clang-format on

struct BoundaryTraits {
  std::string_view title;  // in a sentence
  // Then the job's /proc and devices are that kernel's, and the host does not see which paths the
  // job tries.
  bool has_own_kernel = false;
  bool needs_guest = false;  // a stored kernel, which a request names
};

// No device of the host passes through a boundary with its own kernel. It has these itself.
inline constexpr std::array<std::string_view, 5> own_kernel_devices{
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"};

#define POLICYC_ENUMERATOR(name, ...) name,
#define POLICYC_NAME(name, ...) #name,
#define POLICYC_TRAITS(name, ...) BoundaryTraits{__VA_ARGS__},

enum class BoundaryKind : std::uint8_t { POLICYC_BOUNDARY_KINDS(POLICYC_ENUMERATOR) };

constexpr auto names_of(BoundaryKind /*value*/) {
  return std::to_array<std::string_view>({POLICYC_BOUNDARY_KINDS(POLICYC_NAME)});
}

constexpr BoundaryTraits traits_of(BoundaryKind boundary) {
  return std::array{POLICYC_BOUNDARY_KINDS(POLICYC_TRAITS)}.at(static_cast<std::size_t>(boundary));
}

#undef POLICYC_ENUMERATOR
#undef POLICYC_NAME
#undef POLICYC_TRAITS

constexpr std::string_view to_string(BoundaryKind boundary) {
  return names_of(boundary).at(static_cast<std::size_t>(boundary));
}

}  // namespace policyc
