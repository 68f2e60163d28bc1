#include "runtime/evidence/attempts.h"

#include <set>

#include "runtime/evidence/log.h"
#include "runtime/evidence/log_lines.h"
#include "runtime/home/home.h"

namespace policyc::evidence {
namespace {

Result<RecordedAttempt> read_attempt(std::string_view line, const PublicKey& host) {
  const Record record = TRY(parse_record(line));
  if (!is_signed_by(record, host))
    return fail("record {} is not as this host signed it", record.sequence);
  if (record.event == Event::started) return RecordedAttempt{TRY(start_in(record)).admitted};
  return RecordedAttempt{{}, TRY(receipt_in(record)), TRY(envelope_in(record))};
}

}  // namespace

Result<RecordedAttempt> find_attempt(const std::string& home, std::string_view attempt,
                                     std::optional<Timestamp> since) {
  RecordedAttempt found;
  TRY(for_each_line_backwards(home, [&](std::string_view line, Size) -> Result<Reading> {
    if (attempt_in(line) != attempt || may_be(line, Event::alert_failed))
      return since && time_in(line).value_or(*since) < *since ? Reading::stop : Reading::go_on;
    const PublicKey host = TRY(read_host_public_key(home));
    found = TRY(within("the evidence log is damaged", read_attempt(line, host)));
    return Reading::stop;
  }));
  return found;
}

Result<std::vector<std::string>> attempts_without_receipt(const std::string& home) {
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

}  // namespace policyc::evidence
