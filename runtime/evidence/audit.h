// Checks the whole evidence log, and shortens it in a way that can still be checked.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

struct Audit {
  std::uint64_t records = 0;
  std::uint64_t receipts = 0;
  LogHead head;
  std::vector<std::string> findings;  // the first hundred
  // Jobs that started and have no receipt, and that no runtime is seeing to.
  std::vector<Receipt> unfinished;
};

// The log must still hold each of the receipts that were `kept` elsewhere, and lead up to it.
Result<Audit> audit_log(const Home& home, const std::vector<Receipt>& kept = {});

// The same, and the log must hold all that the rest of the home shows. It writes nothing.
Result<Audit> audit_home(const Home& home, const std::vector<Receipt>& kept = {});

// Drops the records from before `cutoff`, and returns how many. It refuses a home with findings,
// which pruning could hide.
Result<std::uint64_t> prune_log(const Home& home, Timestamp cutoff);

// Records that the operator knows of the records that the log lacks, so that what the rest of the
// home shows of them is no finding any more. The log must be sound in itself.
Result<> accept_lost_records(const Home& home);

}  // namespace policyc::evidence
