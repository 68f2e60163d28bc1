// quarantine/JOB in the home: files that must not be used, kept for a person to examine.
//
// files/ holds copies of regular files alone, with harmless names and modes. index.json says why
// each entry is held, and which were not copied. The oldest jobs make room for new ones.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/receipt.h"
#include "runtime/home/home.h"
#include "runtime/rules/redaction/redaction.h"
#include "runtime/sandbox/boundary.h"

namespace policyc::acceptance {

struct QuarantinedJob {
  const Receipt& receipt;  // as it stands, with its secrets masked
  const MountTable& mounts;
  sandbox::Sandbox& sandbox;  // destroyed, and only asked for snapshots
  const Redactor& redactor;
  bool preserve;  // the operator asked for its files; only pruning ever drops them
};

// Keeps what is in /out and was neither exported nor discarded. With `preserve`, or if the clean-up
// is not confirmed, it keeps every writable folder. Returns the job's place in the quarantine, or
// nothing if there was nothing to keep.
// Secrets are masked in names and copies. If the receipt lists a leak, only text files are copied.
Result<std::optional<std::string>> quarantine_job(const Home& home, const QuarantinedJob& job);

// Returns how many jobs' files were dropped.
Result<std::size_t> prune_quarantine(const Home& home, Timestamp cutoff);

}  // namespace policyc::acceptance
