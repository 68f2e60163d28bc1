// The indexes of advisories in the home, one for each ecosystem.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/format/broker_rules.h"
#include "runtime/home/home.h"
#include "runtime/rules/packages/advisories.h"

namespace policyc {

struct AdvisoryDatabase {
  AdvisoryHeading heading;
  Fd index;
  Size size;
};

// In place of the ecosystem's earlier ones. `path` is an OSV export.
Result<AdvisoryHeading> import_advisories(const Home& home, Ecosystem ecosystem,
                                          const std::string& path, std::optional<Timestamp> as_of);

// Nothing if none were imported.
Result<std::optional<AdvisoryDatabase>> open_advisories(const Home& home, Ecosystem ecosystem);

// Those of a job's ecosystems that the host has. Fails if a block asks for scanning, and its
// database is missing or too old.
Result<std::vector<AdvisoryDatabase>> open_advisories(const Home& home, const BrokerRules& rules,
                                                      Timestamp now);

}  // namespace policyc
