// One file that a registry offers, and whether a job may have it.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/rules/packages/advisories.h"
#include "runtime/rules/packages/lockfile.h"
#include "runtime/rules/packages/names.h"

namespace policyc::broker {

// Of one package, decoded.
inline constexpr Size metadata_size_limit = mebibytes(128);

struct Release {
  std::string version;
  std::optional<Checksum> checksum{};
  std::optional<Timestamp> published{};
  // These are PyPI's alone.
  std::string url{};
  bool is_source = false;
  std::string requires_python{};
  std::optional<std::string> yanked{};
};

// Why a release would be refused, or nothing.
using Objection = std::function<std::optional<std::string>(const Release&)>;

struct Metadata {
  std::vector<Release> releases{};
  std::string for_job{};
};

// What one `packages` block holds one package to.
class ReleaseJudge {
 public:
  ReleaseJudge(const PackageRule& rule, std::string name, PackageAdvisories advisories,
               Timestamp now)
      : rule_(rule), name_(std::move(name)), advisories_(std::move(advisories)), now_(now) {}

  // These give the ids of the advisories that are tolerated.
  [[nodiscard]] Result<std::vector<std::string>> judge_version(const std::string& version) const;
  [[nodiscard]] Result<std::vector<std::string>> judge(const Release& release) const;
  // Of a release that has passed `judge`. `locked` is what the rule's lockfiles hold.
  [[nodiscard]] Result<> judge_content(const Release& release, std::string_view content,
                                       const std::set<Checksum>& locked) const;

 private:
  [[nodiscard]] Failure refuse(const std::string& version, std::string_view why) const;

  const PackageRule& rule_;
  std::string name_;
  PackageAdvisories advisories_;
  Timestamp now_;
};

}  // namespace policyc::broker
