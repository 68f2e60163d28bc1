// Whether a home can keep evidence. These checks take no lock and change nothing. A fault that they
// find has a remedy.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/base/result.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

// Is the log there, and does it end where its head says? It reads only the last records.
Result<> check_log_end(const Home& home);
// Does each record name the one before, up to a last one that this host signed? That finds any
// edit, at a hundredth of the cost of `audit`.
Result<> check_log_chain(const Home& home);
// Fails once the log has reached `evidence_bytes` from host.json, or else the default.
Result<> check_log_quota(const Home& home, std::optional<std::uint64_t> evidence_bytes);
// Can the folder be written, and has its disk room for a job's records?
Result<> check_disk_room(const std::string& folder);

}  // namespace policyc::evidence
