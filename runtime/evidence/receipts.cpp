#include "runtime/evidence/receipts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <set>
#include <utility>

#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/evidence/log_reader.h"

namespace policyc::evidence {
namespace {

Envelope sign_statement(const Json& statement, const PrivateKey& key) {
  Envelope envelope{std::string(receipt_payload_type), canonical_json(statement)};
  envelope.sign(key);
  return envelope;
}

Result<RecordedAttempt> read_attempt(std::string_view line, const PublicKey& host) {
  const Record record = TRY(parse_record(line));
  if (!is_signed_by(record, host))
    return fail("record {} is not as this host signed it", record.sequence);
  if (record.event == Event::started) return RecordedAttempt{TRY(start_in(record)).admitted};
  return RecordedAttempt{{}, TRY(receipt_in(record)), TRY(envelope_in(record))};
}

using Expected = std::map<std::string, const OutputRecord*>;

Result<> compare_file(int folder, const std::string& path, const OutputRecord& record) {
  const Fd file = TRY(open_beneath(folder, path, O_RDONLY | O_NONBLOCK));
  if (TRY(measure_file(file.get(), {record.file.size.bytes + 1})).digest != record.digest) {
    return fail("{} differs from the file that was exported", path);
  }
  return {};
}

// Takes what it finds out of `expected`.
Result<> compare_folder(int folder, Expected& expected) {
  for (const FolderEntry& found : TRY(list_tree(folder))) {
    const auto entry = expected.extract(found.path);
    if (entry.empty()) return fail("{} is not among the exported files", found.path);
    if (!S_ISREG(found.mode)) return fail("{} is not a regular file", found.path);
    TRY(compare_file(folder, found.path, *entry.mapped()));
  }
  return {};
}

}  // namespace

Result<SignedReceipt> record_receipt(const Home& home, LockedLog& log, Receipt receipt) {
  const PrivateKey key = TRY(home.read_private_key());
  receipt.host = key.public_key().id();
  receipt.log_head = log.head();
  Json statement = statement_of(receipt);
  Envelope envelope = sign_statement(statement, key);
  TRY(log.append(Event::receipt, receipt_record_data(std::move(statement), envelope), key));
  return SignedReceipt{std::move(receipt), std::move(envelope)};
}

Result<SignedReceipt> sign_unrecorded_receipt(const Home& home, Receipt receipt) {
  const PrivateKey key = TRY(home.read_private_key());
  receipt.host = key.public_key().id();
  receipt.log_head.reset();
  Envelope envelope = sign_statement(statement_of(receipt), key);
  return SignedReceipt{std::move(receipt), std::move(envelope)};
}

Result<Envelope> find_receipt(const Home& home, std::string_view job) {
  if (job.size() < 8 || !is_lower_hex(job, job.size())) {
    return fail("`{}` is not a job's id, nor its first 8 or more digits", shortened(job, 200));
  }
  std::optional<Envelope> best;
  Receipt best_receipt;
  TRY(for_each_record(home, Event::receipt, job, [&](const Record& record) -> Result<> {
    Receipt receipt = TRY(receipt_in(record));
    if (!receipt.job_id.value_or("").starts_with(job) && !receipt.attempt.starts_with(job))
      return {};
    if (best && receipt.job_id != best_receipt.job_id)
      return fail("more than one job starts with {}", job);
    if (!best || best_receipt.termination.reason == EndReason::refused ||
        best_receipt.attempt == receipt.attempt) {
      best = TRY(envelope_in(record));
      best_receipt = std::move(receipt);
    }
    return {};
  }));
  if (!best) return fail("the evidence log has no receipt for job {}", job);
  return std::move(*best);
}

Result<RecordedAttempt> find_attempt(const Home& home, std::string_view attempt,
                                     std::optional<Timestamp> since) {
  RecordedAttempt found;
  TRY(for_each_line_backwards(home, [&](std::string_view line, Size) -> Result<Reading> {
    if (attempt_in(line) != attempt || may_be(line, Event::alert_failed))
      return since && time_in(line).value_or(*since) < *since ? Reading::stop : Reading::go_on;
    const PublicKey host = TRY(home.read_public_key());
    found = TRY(within("the evidence log is damaged", read_attempt(line, host)));
    return Reading::stop;
  }));
  return found;
}

Result<std::vector<std::string>> attempts_without_receipt(const Home& home) {
  std::set<std::string> started;
  TRY(for_each_line(home, [&](std::string_view line) -> Result<> {
    if (may_be(line, Event::started)) {
      started.emplace(attempt_in(line));
    } else if (may_be(line, Event::receipt)) {
      started.erase(std::string(attempt_in(line)));
    }
    return {};
  }));
  started.erase("");
  return std::vector(started.begin(), started.end());
}

Result<Receipt> receipt_in(const Envelope& envelope) {
  return parse_statement(TRY(parse_json(envelope.payload)));
}

Result<Receipt> verify_receipt(const Envelope& envelope, const PublicKey& host) {
  if (!envelope.is_signed_by(host)) {
    return fail("the receipt has no valid signature by the host key {}", host.id());
  }
  return receipt_in(envelope);
}

Result<> verify_outputs(const Receipt& receipt, const std::string& folder) {
  Expected expected;
  for (const OutputRecord& record : receipt.outputs) {
    if (record.digest) expected[record.file.path] = &record;
  }
  const Fd top = TRY(open_file(folder, O_RDONLY | O_DIRECTORY));
  TRY(within(folder, compare_folder(top.get(), expected)));
  if (!expected.empty()) return fail("{}: {} is missing", folder, expected.begin()->first);
  return {};
}

}  // namespace policyc::evidence
