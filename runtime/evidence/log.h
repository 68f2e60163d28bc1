// The evidence log, evidence/log.jsonl in the home: append-only, chained and signed.
//
// evidence/head holds the last record's number and digest, and the log's length. Writers lock it.
// It is written after the log is synced, so a log that is shorter than the head says has been cut,
// while a longer one only shows that a writer died, perhaps in the middle of a line.
//
// An error about a damaged log has a remedy.
#pragma once

#include <optional>

#include "runtime/base/file.h"
#include "runtime/evidence/record.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

struct SavedHead {
  LogHead head;
  Size length;
};

// What evidence/head says; nothing if it is missing or damaged. Not while holding the lock.
std::optional<SavedHead> read_saved_head(const Home& home);
// Cheap enough to ask while a job runs.
Result<> check_log_available(const Home& home);

// Fails if the log has lost records, or ends in something else. It takes no lock, so it may also
// fail for a writer's passing step.
Result<> peek_at_log_end(const Home& home);

// The right to append. Other writers wait while this lives.
class LockedLog {
 public:
  // Drops a torn last line. Fails if the log has lost records.
  static Result<LockedLog> open(const Home& home);

  // Sequence 0 for an empty log.
  [[nodiscard]] const LogHead& head() const { return head_; }
  [[nodiscard]] Size length() const { return length_; }
  // Durable on return. On failure the log is as before.
  Result<> append(Event event, Json data, const PrivateKey& host_key);
  // Sets disk aside beyond the log's end, so that later records find room. It takes more than
  // `least` where the disk has plenty.
  Result<> reserve(Size least);

  // Replaces the log with its part from `offset` on.
  Result<> drop_before(const Home& home, Size offset);

 private:
  Result<> recover(const Home& home);
  bool drop_torn_line();
  bool allocate(Size room);
  bool save_head();

  Fd head_file_;
  Fd log_;
  LogHead head_;
  Size length_;
};

Result<> record_event(const Home& home, Event event, Json data);

}  // namespace policyc::evidence
