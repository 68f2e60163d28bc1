// The order of versions: Semantic Versioning for npm, and PEP 440 for PyPI.
//
// Each version becomes a string of bytes that sorts as the version does. What follows a `+` is left
// out, so that an advisory for 2.0 also holds for the build 2.0+cpu.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/format/package_rules.h"

namespace policyc {

class Version {
 public:
  static std::optional<Version> parse(Ecosystem ecosystem, std::string_view text);

  [[nodiscard]] bool is_prerelease() const { return is_prerelease_; }
  auto operator<=>(const Version&) const = default;

 private:
  Version(std::string key, bool is_prerelease)
      : key_(std::move(key)), is_prerelease_(is_prerelease) {}

  std::string key_;
  bool is_prerelease_;
};

}  // namespace policyc
