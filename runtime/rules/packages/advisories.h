// The index of one ecosystem's advisories, and what it says of a version.
//
// A job looks up a few hundred of its packages, so the index is searched where it lies. It is a
// heading, and then a line for each package, sorted by name:
//
//   {"as_of":"…","bytes":212,"count":2,"ecosystem":"npm","format":1}
//   bolt⇥[{"id":"GHSA-…","ranges":[{"fixed":"1.2.0"}],"rating":"high"}]
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/format/package_rules.h"
#include "runtime/rules/packages/versions.h"

namespace policyc {

// The first four are a AdvisorySeverity's. An advisory with no rating counts as critical.
enum class Rating : std::uint8_t { low, medium, high, critical, unrated, malicious };

// An empty bound is open.
struct AffectedRange {
  std::string introduced{};
  std::string fixed{};
  std::string last_affected{};
};

// What one advisory says of one package.
struct Advisory {
  std::string id;
  Rating rating = Rating::unrated;
  std::vector<std::string> versions{};
  std::vector<AffectedRange> ranges{};
};

inline constexpr std::int64_t advisory_index_format = 1;
inline constexpr std::size_t advisory_heading_limit = 512;

struct AdvisoryHeading {
  std::int64_t format = advisory_index_format;
  Ecosystem ecosystem = Ecosystem::npm;
  Timestamp as_of{};
  std::uint64_t count = 0;
  Size bytes{};  // of the lines that follow
};

using AdvisoriesByName = std::map<std::string, std::vector<Advisory>>;

std::string write_advisory_index(AdvisoryHeading heading, const AdvisoriesByName& advisories);
// `start` is the start of an index of `size`. Fails if that was cut short or added to.
Result<AdvisoryHeading> read_advisory_heading(std::string_view start, Size size);

// All that is known against one package.
class PackageAdvisories {
 public:
  // `index` is a whole one, or empty.
  static Result<PackageAdvisories> find(std::string_view index, Ecosystem ecosystem,
                                        std::string_view name);

  // The ids of the advisories that `worst` tolerates. If it does not tolerate one, the error is a
  // phrase such as "is malicious (MAL-2026-1)".
  [[nodiscard]] Result<std::vector<std::string>> judge(const Version& version,
                                                       AdvisorySeverity worst) const;

 private:
  struct Span {
    std::optional<Version> first;
    std::optional<Version> end;
    bool includes_end = false;
  };
  struct Entry {
    std::string id;
    Rating rating;
    std::vector<Span> spans;
  };

  std::vector<Entry> entries_;  // the worst first
};

}  // namespace policyc
