// The evidence log, evidence/log.jsonl in the home: append-only, chained and signed.
//
// evidence/head holds the last record's number and digest, and the log's length. Writers lock it.
// It is written after the log is synced, so a log that is shorter than the head says has been cut,
// while a longer one only shows that a writer died, perhaps in the middle of a line.
#pragma once

#include <functional>
#include <string>

#include "runtime/evidence/record.h"
#include "runtime/base/file.h"

namespace policyc::evidence {

inline constexpr Size record_size_limit = mebibytes(64);

std::string log_path(const std::string& home);

struct SavedHead {
  LogHead head;
  Size length;
};

// What evidence/head says; nothing if it is missing or damaged. Not while holding the lock.
std::optional<SavedHead> read_saved_head(const std::string& home);
// Cheap enough to ask while a job runs.
Result<> check_log_available(const std::string& home);

// Fails if the log has lost records, or ends in something else. It takes no lock, so it may also
// fail for a writer's passing step.
Result<> peek_at_log_end(const std::string& home);

// The right to append. Other writers wait while this lives.
class LockedLog {
 public:
  // Drops a torn last line. Fails if the log has lost records.
  static Result<LockedLog> open(const std::string& home);

  // Sequence 0 for an empty log.
  [[nodiscard]] const LogHead& head() const { return head_; }
  [[nodiscard]] Size length() const { return length_; }
  // Durable on return. On failure the log is as before.
  Result<> append(Event event, Json data, const PrivateKey& host_key);
  // Sets disk aside beyond the log's end, so that later records find room. It takes more than
  // `least` where the disk has plenty.
  Result<> reserve(Size least);

  // Replaces the log with its part from `offset` on.
  Result<> drop_before(const std::string& home, Size offset);

 private:
  Result<> recover(const std::string& home);
  bool drop_torn_line();
  bool allocate(Size room);
  bool save_head();

  Fd head_file_;
  Fd log_;
  LogHead head_;
  Size length_;
};

// Calls `visit` with each complete line until it fails. A missing log has none.
Result<> for_each_line(const std::string& home,
                       const std::function<Result<>(std::string_view)>& visit);

// Parses the records of one event whose line holds `needle`.
Result<> for_each_record(const std::string& home, Event event, std::string_view needle,
                         const std::function<Result<>(const Record&)>& visit);

Result<> record_event(const std::string& home, Event event, Json data);
// Sets the receipt's `host` and `log_head`, signs it and appends it.
Result<Envelope> record_receipt(const std::string& home, LockedLog& log, Receipt& receipt);
// For when the log cannot be written: signed, but tied to no log.
Result<Envelope> sign_unrecorded_receipt(const std::string& home, Receipt& receipt);

// The receipt of the attempt that started the job, or else of the last refusal. `job` is a job's or
// an attempt's id, or its first 8 or more digits.
Result<Envelope> find_receipt(const std::string& home, std::string_view job);
// Does not check the signature.
Result<Receipt> receipt_in(const Envelope& envelope);

}  // namespace policyc::evidence
