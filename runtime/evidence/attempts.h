// What the evidence log says of single attempts, found without parsing the rest of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"

namespace policyc::evidence {

// The last word on an attempt: its receipt, or else its start, or else nothing.
struct RecordedAttempt {
  std::optional<Receipt> start{};
  std::optional<Receipt> receipt{};
  Envelope envelope{};  // of the receipt
};

// Reads back from the log's end, and gives up at a record from before `since`. Fails if the record
// that it finds is not as this host signed it.
Result<RecordedAttempt> find_attempt(const std::string& home, std::string_view attempt,
                                     std::optional<Timestamp> since = {});

// The attempts that started and have no receipt, running or not.
Result<std::vector<std::string>> attempts_without_receipt(const std::string& home);

}  // namespace policyc::evidence
