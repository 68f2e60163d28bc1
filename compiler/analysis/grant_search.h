// Which paths does one grant allow at one target? The answers hold for every path, and come with an
// example.
#pragma once

#include <functional>
#include <optional>

#include "compiler/analysis/pattern_search.h"
#include "compiler/analysis/request_search.h"

namespace policyc::compiler {

struct FoundRequest {
  std::string method;
  Url url;
  Origin origin;        // of the line that grants it
  bool certain = true;  // if not, the search gave up, and the path may be a pattern

  [[nodiscard]] std::string text() const { return method + " " + to_string(url); }
};

// What a path must be, as it is sent.
struct PathBounds {
  const RulePaths* within = nullptr;
  std::vector<const RulePaths*> outside{};
};

// Paths that need not be found, in any spelling: those of the lines that count.
struct Exemption {
  const RulePaths* spellings = nullptr;
  std::function<bool(const RequestLine&)> counts{};
};

// As `find_path`, which leaves out "/".
std::optional<FoundPath> find_url_path(const std::vector<Patterns>& inside,
                                       const Patterns& outside);

// Each search gives a request within the bounds that the grant allows and no `deny` refuses, or
// nothing if it is proved that there is none. The grant must reach the target, and all that is
// given must outlive this.
class GrantSearch {
 public:
  GrantSearch(const RequestSearch& search, const RequestGrant& grant, const Target& target,
              PathBounds bounds = {});

  [[nodiscard]] std::optional<FoundRequest> find_any() const;
  // `allow` is one of the grant's paths.
  [[nodiscard]] std::optional<FoundRequest> find_allowed_by(const RulePath& allow) const;
  // One that a `deny` of `pattern` would refuse.
  [[nodiscard]] std::optional<FoundRequest> find_covered_by(const std::string& pattern,
                                                            const Exemption& exemption = {}) const;

 private:
  // One spelling of a pattern, and what is denied or exempt of it.
  struct Wanted {
    const std::string& written;
    const Exemption& exemption;
    std::string spelling;
    Patterns excluded;
  };

  [[nodiscard]] const Patterns& bounds_near(const std::string& pattern) const;
  [[nodiscard]] std::optional<FoundRequest> find_sent(const RulePath& allow,
                                                      const std::string& inside) const;
  [[nodiscard]] std::optional<FoundRequest> find_disguised(const Wanted& wanted,
                                                           const RulePath& allow,
                                                           const std::string& bound) const;
  [[nodiscard]] bool is_sent(const RulePath& allow, const std::string& path) const;
  [[nodiscard]] bool is_excluded(const Wanted& wanted, const std::string& path) const;
  [[nodiscard]] bool is_wanted(const Wanted& wanted, const RulePath& allow,
                               const std::string& path) const;
  [[nodiscard]] FoundRequest found(const RulePath& allow, std::string path, bool certain) const;

  const RequestSearch* search_;
  const RequestGrant* grant_;
  const Target* target_;
  const RulePaths* denied_;
  PathBounds bounds_;  // with what is denied
  mutable std::map<std::string, Patterns> bounds_near_;
};

}  // namespace policyc::compiler
