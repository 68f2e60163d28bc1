// Signs receipts, finds them in the evidence log, and checks them offline.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/evidence/log.h"
#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

struct SignedReceipt {
  Receipt receipt;  // with its `host` and `log_head`
  Envelope envelope;
};

// Signs the receipt and appends it to the log, durably.
Result<SignedReceipt> record_receipt(const Home& home, LockedLog& log, Receipt receipt);
// For when the log cannot be written: signed, but with no `log_head`.
Result<SignedReceipt> sign_unrecorded_receipt(const Home& home, Receipt receipt);

// The receipt of the attempt that started the job, or else of the last refusal. `job` is a job's or
// an attempt's id, or its first 8 or more digits.
Result<Envelope> find_receipt(const Home& home, std::string_view job);

// The log's last word on an attempt: its receipt, or else its start, or else nothing.
struct RecordedAttempt {
  std::optional<Receipt> start{};
  std::optional<Receipt> receipt{};
  Envelope envelope{};  // of the receipt
};

// Reads back from the log's end, and gives up at a record from before `since`. Fails if the record
// that it finds is not as this host signed it.
Result<RecordedAttempt> find_attempt(const Home& home, std::string_view attempt,
                                     std::optional<Timestamp> since = {});
// The attempts that started and have no receipt, running or not.
Result<std::vector<std::string>> attempts_without_receipt(const Home& home);

// Does not check the signature.
Result<Receipt> receipt_in(const Envelope& envelope);
// The payload is parsed only if `host` signed it.
Result<Receipt> verify_receipt(const Envelope& envelope, const PublicKey& host);
// Does the folder hold exactly the files that the receipt says were exported?
Result<> verify_outputs(const Receipt& receipt, const std::string& folder);

}  // namespace policyc::evidence
