// From the advisories of an OSV export to the index of one ecosystem.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "runtime/base/json_document.h"
#include "runtime/rules/packages/advisories.h"

namespace policyc {

inline constexpr Size advisory_size_limit = mebibytes(32);

class OsvExport {
 public:
  explicit OsvExport(Ecosystem ecosystem) : ecosystem_(ecosystem) {}

  // One JSON file, as it was saved. An advisory that cannot be understood is an error, since
  // leaving it out could let a malicious package in.
  Result<> add(std::string saved);

  // Without `as_of`, the index is as old as its newest advisory, or else `now`.
  Result<std::string> finish(std::optional<Timestamp> as_of, Timestamp now) &&;

 private:
  Result<> add_affected(JsonView advisory, JsonView affected);
  void rate_by_aliases();

  Ecosystem ecosystem_;
  AdvisoriesByName advisories_;
  std::map<std::string, std::vector<std::string>> aliases_;  // by id
  Timestamp newest_{};
  std::uint64_t count_ = 0;
  std::optional<std::set<std::string>> in_every_advisory_;  // ecosystems
};

}  // namespace policyc
