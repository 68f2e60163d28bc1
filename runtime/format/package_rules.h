// What a policy's `packages` blocks compile to, and what a receipt says of a package.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/units.h"

namespace policyc {

enum class Ecosystem : std::uint8_t { npm, pypi };
// The worst advisory that a version may have. With `any`, the policy asks for no scanning.
enum class AdvisorySeverity : std::uint8_t { none, low, medium, high, critical, any };

// The terms of the one or two network rules that name it.
struct PackageRule {
  std::string name;
  Ecosystem ecosystem = Ecosystem::npm;
  std::string registry;              // the network rule of the host that has the metadata
  std::string path;                  // of the registry there, without a last slash
  std::vector<std::string> allow{};  // names, of which each may end in `*`; with none, any
  std::vector<std::string> deny{};
  std::vector<std::string> lockfiles{};  // paths in the job
  Duration min_age{};
  AdvisorySeverity severity = AdvisorySeverity::any;
  Duration database_age{};
  bool scripts = false;
  std::string rule{};
  bool operator==(const PackageRule&) const = default;
};

inline constexpr Size lockfile_size_limit = mebibytes(64);
// In one receipt. The broker refuses any more, so that no package goes unlisted.
inline constexpr std::size_t listed_package_limit = 20'000;

struct PackageRecord {
  std::string purl;
  Digest digest;  // of the file
  Size size{};
  std::vector<std::string> advisories{};  // those that the policy tolerated
  std::optional<Digest> layer{};          // if it came in a layer, and was not downloaded
};

std::string_view to_string(Ecosystem ecosystem);
std::string_view to_string(AdvisorySeverity severity);

}  // namespace policyc
