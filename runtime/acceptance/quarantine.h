// quarantine/JOB in the home: files that must not be used, kept for a person to examine.
//
// files/ holds copies of regular files alone, with harmless names and modes. index.json says why
// each entry is held, and which were not copied. The oldest jobs make room for new ones.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/rules/redaction/redaction.h"

namespace policyc::acceptance {

struct HeldFolder {
  std::string path;  // in the job
  int descriptor;
};

// Returns the job's place in the quarantine. With `preserve`, only pruning ever drops it.
// Secrets are masked in names and copies. If the receipt lists a leak, only text files are copied.
Result<std::string> quarantine_folders(const std::string& home, const Receipt& receipt,
                                       const std::vector<HeldFolder>& folders, bool preserve,
                                       const Redactor& redactor = {});

// Returns how many jobs' files were dropped.
Result<std::size_t> prune_quarantine(const std::string& home, Timestamp cutoff);

}  // namespace policyc::acceptance
