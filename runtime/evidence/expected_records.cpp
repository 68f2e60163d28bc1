#include "runtime/evidence/expected_records.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "runtime/base/file_lock.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/evidence/journal.h"
#include "runtime/evidence/receipts.h"
#include "runtime/home/trust_store.h"

namespace policyc::evidence {
namespace {

constexpr std::size_t job_id_length = 32;
constexpr Duration longest_copy = std::chrono::hours(1);

std::optional<Timestamp> written_at(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return std::nullopt;
  return Timestamp(seconds(status.st_mtim.tv_sec)) +
         std::chrono::floor<Duration>(std::chrono::nanoseconds(status.st_mtim.tv_nsec));
}

std::string string_in(const Json* value) {
  return value != nullptr && value->if_string() != nullptr ? *value->if_string() : "";
}

// Where there is no folder, there are none.
Result<std::vector<std::string>> jobs_in(const std::string& folder) {
  auto listed = list_folder(folder);
  const int code = listed ? 0 : listed.error().system_code;
  if (code == ENOENT || code == ENOTDIR) return {};
  std::vector<std::string> names = TRY(std::move(listed));
  std::erase_if(names, [](const std::string& name) { return !is_lower_hex(name, job_id_length); });
  return names;
}

// Each with its time, where the store has one.
std::map<std::string, Timestamp> dated_trust_entries(const Home& home) {
  const Json store =
      parse_json(read_file(home.trust(), trust_size_limit).value_or("")).value_or(Json());
  std::map<std::string, Timestamp> entries;
  if (const Json* keys = store.find("keys"); keys != nullptr && keys->if_object() != nullptr) {
    for (const auto& [id, key] : *keys->if_object()) {
      entries.try_emplace("add " + id);
      if (const auto revoked = parse_timestamp(string_in(key.find("revoked"))))
        entries.emplace("revoke " + id, *revoked);
    }
  }
  const Json* bundles = store.find("revoked_bundles");
  if (bundles == nullptr || bundles->if_array() == nullptr) return entries;
  for (const Json& bundle : *bundles->if_array())
    entries.try_emplace("revoke_bundle " + string_in(&bundle));
  return entries;
}

// A folder's own time moves whenever somebody tidies it, so a job is as old as its approval's use.
Timestamp start_of(const Home& home, const std::string& job) {
  return written_at(home.used_approval(job)).value_or(Timestamp{});
}

}  // namespace

Json::Array trust_entries(const Home& home) {
  Json::Array entries;
  for (const auto& [entry, time] : dated_trust_entries(home)) entries.emplace_back(entry);
  return entries;
}

Result<Json::Array> lasting_entries(const Home& home) {
  Json::Array entries = trust_entries(home);
  for (const std::string& job : TRY(jobs_in(home.invalidated())))
    entries.emplace_back("invalidate " + job);
  return entries;
}

Result<ExpectedRecords> ExpectedRecords::gather(const Home& home, const PublicKey& host) {
  ExpectedRecords expected(home);
  expected.add_trust_changes();
  TRY(expected.add_approvals());
  TRY(expected.add_job_folders(home.outputs()));
  TRY(expected.add_job_folders(home.quarantine()));
  TRY(expected.add_invalidations());
  // Any folder may be a gateway's state. One that is closed to us, such as lost+found, is not.
  for (const std::string& name : TRY(list_folder(home.path()))) {
    const std::string jobs = join_path(home.resolve(name), "jobs");
    if (path_exists(jobs)) TRY(expected.add_gateway_receipts(jobs, host));
  }
  return expected;
}

// A trust store can be copied into a new home, but its entries are recorded before its lock is
// made.
void ExpectedRecords::add_trust_changes() {
  const auto lock = open_file(home_.trust_lock(), O_RDONLY);
  if (!lock || !lock_file(lock->get())) return;
  for (const auto& [entry, time] : dated_trust_entries(home_))
    lasting_.emplace(entry,
                     Trace{home_.trust(), time, fmt::format(" ({})", shortened(entry, 100))});
}

Result<> ExpectedRecords::add_invalidations() {
  for (const std::string& job : TRY(jobs_in(home_.invalidated())))
    lasting_.emplace("invalidate " + job, Trace{home_.invalidated(job), start_of(home_, job)});
  return {};
}

Result<> ExpectedRecords::add_approvals() {
  for (const std::string& job : TRY(jobs_in(home_.used_approvals()))) {
    const std::string path = home_.used_approval(job);
    const auto target = read_link(AT_FDCWD, path);
    const auto time = written_at(path);
    if (target && time) starts_.emplace(split(*target, ' ').back(), Trace{path, *time});
  }
  // A runtime may have died between using an approval and recording that. `reconcile` mends it.
  for (const auto& [job, lock_holder] : TRY(observe_running(home_))) {
    if (lock_holder != job.process) starts_.erase(job.admitted.attempt);
  }
  return {};
}

Result<> ExpectedRecords::add_job_folders(const std::string& folder) {
  for (const std::string& job : TRY(jobs_in(folder)))
    jobs_.emplace(job, Trace{join_path(folder, job), start_of(home_, job)});
  return {};
}

Result<> ExpectedRecords::add_gateway_receipts(const std::string& jobs, const PublicKey& host) {
  for (const std::string& job : TRY(jobs_in(jobs))) {
    const std::string path = fmt::format("{}/{}/receipt.json", jobs, job);
    const auto envelope = read_envelope(path, receipt_payload_type);
    if (!envelope) continue;
    const auto receipt = verify_receipt(*envelope, host);
    if (receipt && receipt->log_head)
      receipts_.emplace(receipt->attempt, Trace{path, receipt->ended});
  }
  return {};
}

void ExpectedRecords::note_start(const Receipt& admitted) {
  starts_.erase(admitted.attempt);
  jobs_.erase(admitted.job_id.value_or(""));
}

void ExpectedRecords::note_receipt(const Receipt& receipt) {
  note_start(receipt);
  receipts_.erase(receipt.attempt);
}

void ExpectedRecords::note_event(const Record& record) {
  const Json* found = record.data.find("found");
  if (found != nullptr && found->if_array() != nullptr) {
    for (const Json& entry : *found->if_array()) lasting_.erase(string_in(&entry));
  }
  if (record.event == Event::pruned) {
    pruned_ = record.time;
    has_pruned_list_ = found != nullptr;
  }
  if (record.event == Event::invalidated)
    lasting_.erase("invalidate " + string_in(record.data.find("job_id")));
  if (record.event != Event::trust) return;
  for (const std::string_view change : {"add", "revoke", "revoke_bundle"})
    lasting_.erase(fmt::format("{} {}", change, string_in(record.data.find(change))));
}

// Pruning drops the records of traces that stay. It audits first, and what a rollback takes is
// later than every record that it leaves, so only later traces can show a loss.
std::optional<Timestamp> ExpectedRecords::excused_until() const {
  if (!pruned_) return std::nullopt;
  // A key that is younger than a record shows a copy that gave every file a new time.
  const Timestamp key_time = written_at(home_.public_key("host")).value_or(Timestamp{});
  if (key_time <= *pruned_) return pruned_;
  return key_time + longest_copy;
}

std::vector<std::string> ExpectedRecords::unexplained(std::uint64_t records) const {
  std::vector<std::string> findings;
  const std::string_view loss =
      records == 0 ? "is missing or empty, but the home has" : "has lost the record of";
  // It is all that is left of jobs that were pruned.
  if (records == 0 && path_exists(home_.approval_horizon()))
    findings.push_back(fmt::format("the log {} {}", loss, home_.name_of(home_.approval_horizon())));
  const std::optional<Timestamp> excused = excused_until();
  for (const TracesById* traces : {&starts_, &receipts_, &jobs_, &lasting_}) {
    const bool goes_by_time = traces != &lasting_ || !has_pruned_list_;
    for (const auto& [id, trace] : *traces) {
      if (goes_by_time && trace.time <= excused) continue;
      // An approval is given back if its start cannot be recorded.
      if (!written_at(trace.path)) continue;
      findings.push_back(
          fmt::format("the log {} {}{}", loss, home_.name_of(trace.path), trace.detail));
    }
  }
  return findings;
}

}  // namespace policyc::evidence
