#include "runtime/evidence/audit.h"

#include <algorithm>
#include <map>

#include "runtime/evidence/expected_records.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/journal.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/log_reader.h"

namespace policyc::evidence {
namespace {

constexpr std::size_t finding_limit = 100;

class Auditor {
 public:
  Auditor(const PublicKey& host, const LogHead& saved, const std::vector<Receipt>& kept,
          ExpectedRecords expected)
      : host_(host), saved_(saved), expected_(std::move(expected)) {
    for (const Receipt& receipt : kept)
      kept_.emplace(receipt.log_head.value_or(LogHead{}).sequence + 1, &receipt);
  }

  void take(std::string_view line) {
    ++audit_.records;
    const auto record = parse_record(line);
    const auto checked = record ? check(*record) : Failure(record.error());
    if (!checked) add_finding(fmt::format("line {}: {}", audit_.records, checked.error().message));
    audit_.head = {record ? record->sequence : audit_.head.sequence + 1, digest_of(line)};
    if (audit_.records == 1) first_ = audit_.head.sequence;

    if (audit_.head.sequence == saved_.sequence)
      has_saved_head_ = audit_.head.digest == saved_.digest;
  }

  Audit finish() && {
    if (first_ > first_kept_) {
      add_finding(fmt::format("records {} to {} are missing, and were not pruned", first_kept_,
                              first_ - 1));
    }
    // The log may have been pruned since its head was read.
    if (saved_.sequence >= first_kept_ && !has_saved_head_) {
      add_finding(fmt::format("the log lacks its head, record {}; it ends at record {}",
                              saved_.sequence, audit_.head.sequence));
    }
    for (const auto& [sequence, receipt] : kept_) {
      if (sequence >= first_kept_)
        add_finding(fmt::format("record {} should be the receipt of attempt {}", sequence,
                                receipt->attempt));
    }
    for (std::string& finding : expected_.unexplained(audit_.records))
      add_finding(std::move(finding));
    for (auto& [attempt, admitted] : started_) audit_.unfinished.push_back(std::move(admitted));
    return std::move(audit_);
  }

  void add_finding(std::string finding) {
    if (audit_.findings.size() < finding_limit) audit_.findings.push_back(std::move(finding));
  }

 private:
  Result<> check(const Record& record) {
    if (!is_signed_by(record, host_))
      return fail("record {} is not as this host signed it", record.sequence);
    TRY(follow(record));
    if (audit_.records == 1) return {};
    if (record.sequence != audit_.head.sequence + 1) {
      return fail("record {} follows record {}", record.sequence, audit_.head.sequence);
    }
    if (record.previous != audit_.head.digest)
      return fail("record {} does not follow from the line before", record.sequence);
    return {};
  }

  // A record's signature covers the receipt in it, so that needs no check of its own.
  Result<> follow(const Record& record) {
    if (record.event == Event::started) {
      Receipt admitted = TRY(start_in(record)).admitted;
      expected_.note_start(admitted);
      started_[std::string(admitted.attempt)] = std::move(admitted);
    } else if (record.event == Event::receipt) {
      ++audit_.receipts;
      const Receipt receipt = TRY(receipt_in(record));
      started_.erase(receipt.attempt);
      expected_.note_receipt(receipt);
      // A receipt names the record before it, so this pins the whole chain up to here.
      std::erase_if(kept_, [&](const auto& kept) {
        return kept.first == record.sequence && to_json(*kept.second) == to_json(receipt);
      });
    } else if (const Json* kept = record.data.find("first_kept");
               kept != nullptr && record.event == Event::pruned) {
      first_kept_ = std::max(first_kept_, static_cast<std::uint64_t>(kept->number()));
    }
    expected_.note_event(record);
    return {};
  }

  const PublicKey& host_;
  LogHead saved_;
  ExpectedRecords expected_;
  bool has_saved_head_ = false;
  std::multimap<std::uint64_t, const Receipt*> kept_;  // not yet found, by their record's number
  std::map<std::string, Receipt> started_;
  std::uint64_t first_ = 1;
  std::uint64_t first_kept_ = 1;
  Audit audit_;
};

// The log is read without a lock, so a job may have finished since. Its journal goes only
// after its receipt is written, so these two looks, in this order, settle it.
Result<bool> is_seen_to(const Home& home, const Receipt& admitted) {
  bool found = has_journal(home, admitted.attempt);
  if (found) return true;
  TRY(for_each_record(home, Event::receipt, admitted.attempt,
                      [&](const Record& record) -> Result<> {
                        found = found || TRY(receipt_in(record)).attempt == admitted.attempt;
                        return {};
                      }));
  return found;
}

Result<Audit> audit_with(const Home& home, const std::vector<Receipt>& kept,
                         ExpectedRecords expected) {
  const PublicKey host = TRY(home.read_public_key());
  const bool had_records = check_log_available(home).has_value();
  const auto saved = read_saved_head(home);
  Auditor auditor(host, saved ? saved->head : LogHead{}, kept, std::move(expected));
  if (had_records && !saved) auditor.add_finding("evidence/head is missing or damaged");
  TRY(for_each_line(home, [&](std::string_view line) -> Result<> {
    auditor.take(line);
    return {};
  }));
  Audit audit = std::move(auditor).finish();
  std::erase_if(audit.unfinished, [&](const Receipt& admitted) {
    return is_seen_to(home, admitted).value_or(false);
  });
  return audit;
}

Result<> check_no_findings(const Audit& audit) {
  if (audit.findings.empty()) return {};
  return fail("the log fails `policyrun audit`: {}", audit.findings.front());
}

}  // namespace

Result<Audit> audit_log(const Home& home, const std::vector<Receipt>& kept) {
  return audit_with(home, kept, ExpectedRecords(home));
}

Result<Audit> audit_home(const Home& home, const std::vector<Receipt>& kept) {
  const PublicKey host = TRY(home.read_public_key());
  auto expected = ExpectedRecords::gather(home, host);
  if (expected) return audit_with(home, kept, std::move(*expected));
  // The log can still be judged by itself.
  Audit audit = TRY(audit_log(home, kept));
  audit.findings.push_back("the log cannot be compared with the rest of the home: " +
                           expected.error().text());
  return audit;
}

Result<> accept_lost_records(const Home& home) {
  TRY(check_no_findings(TRY(audit_log(home))));
  Json::Array found = TRY(lasting_entries(home));
  return record_event(
      home, Event::pruned,
      Json::Object{{"first_kept", 1}, {"loss_accepted", true}, {"found", std::move(found)}});
}

Result<std::uint64_t> prune_log(const Home& home, Timestamp cutoff) {
  const Audit audit = TRY(audit_home(home));
  TRY(check_no_findings(audit));
  if (!audit.unfinished.empty())
    return fail("a job has no receipt; run `policyrun reconcile` first");

  LockedLog log = TRY(LockedLog::open(home));
  const auto running = TRY(running_attempts(home));
  std::uint64_t dropped = 0;
  std::uint64_t first_kept = 0;
  Size offset;
  InvalidationNumbers invalidated;
  bool is_done = false;
  TRY(for_each_line(home, [&](std::string_view line) -> Result<> {
    if (is_done) return {};
    const Record record = TRY(parse_record(line));
    is_done = record.time >= cutoff || record.sequence > audit.head.sequence ||
              std::ranges::any_of(running,
                                  [line](const auto& attempt) { return line.contains(attempt); });
    if (is_done) return {};
    note_invalidations(record, invalidated);
    ++dropped;
    first_kept = record.sequence + 1;
    offset.bytes += line.size() + 1;
    return {};
  }));
  if (dropped == 0) return 0;
  Json::Array found = TRY(lasting_entries(home));
  Json::Object pruned{{"first_kept", first_kept}, {"found", std::move(found)}};
  // Copies of a signed receipt outlive its record, so its withdrawal must too.
  if (!invalidated.empty())
    pruned["invalidated"] = Json::Object(invalidated.begin(), invalidated.end());
  // Announced first: after a crash in between, the log is only longer than it says.
  TRY(log.append(Event::pruned, std::move(pruned), TRY(home.read_private_key())));
  TRY(log.drop_before(home, offset));
  return dropped;
}

}  // namespace policyc::evidence
