// How packages are named: by their ecosystem, by a policy's patterns, and by a purl.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/result.h"
#include "runtime/format/package_rules.h"

namespace policyc {

// As the registry compares it. PyPI ignores letter case, and reads any run of `-`, `_` and `.` as
// one `-`. Nothing if no package could have the name.
std::optional<std::string> package_name(Ecosystem ecosystem, std::string_view written);

// The same for a name that may end in `*`.
std::optional<std::string> package_pattern(Ecosystem ecosystem, std::string_view written);
// Does `pattern` stand for every name that `other`, a name or a pattern, does?
bool pattern_covers(std::string_view pattern, std::string_view other);

// One of `names` that no pattern covers, or null.
const std::string* first_uncovered(const std::vector<std::string>& names,
                                   const std::vector<std::string>& patterns);

// Fails if `allow` or `deny` refuses the name, which is as `package_name` gives it.
Result<> judge_package_name(const PackageRule& rule, const std::string& name);

struct PackageId {
  Ecosystem ecosystem = Ecosystem::npm;
  std::string name;
  std::string version{};  // may be empty
};

// "pkg:npm/%40team/bolt@1.0.0"
std::string purl_of(const PackageId& package);
// Also takes an `@` that is not escaped. Drops qualifiers and a subpath.
Result<PackageId> parse_purl(std::string_view text);
// With no version, `wanted` stands for all of them.
bool is_same_package(const PackageId& wanted, const PackageId& package);

}  // namespace policyc
