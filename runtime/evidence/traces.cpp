#include "runtime/evidence/traces.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/evidence/running.h"
#include "runtime/evidence/verification.h"
#include "runtime/base/file_lock.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::evidence {
namespace {

constexpr std::size_t job_id_length = 32;
constexpr Duration longest_copy = seconds(3600);

std::optional<Timestamp> written_at(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return std::nullopt;
  return Timestamp{(status.st_mtim.tv_sec * 1000) + (status.st_mtim.tv_nsec / 1'000'000)};
}

std::string text_of(const Json* value) {
  return value != nullptr && value->if_string() != nullptr ? *value->if_string() : "";
}

std::vector<std::string> jobs_in(const std::string& folder) {
  auto names = list_folder(folder).value_or(std::vector<std::string>{});
  std::erase_if(names, [](const std::string& name) { return !is_lower_hex(name, job_id_length); });
  return names;
}

// Each with its time, where the store has one.
std::map<std::string, Timestamp> dated_trust_entries(const std::string& home) {
  const Json store =
      parse_json(read_file(home + "/trust.json", mebibytes(16)).value_or("")).value_or(Json());
  std::map<std::string, Timestamp> entries;
  if (const Json* keys = store.find("keys"); keys != nullptr && keys->if_object() != nullptr) {
    for (const auto& [id, key] : *keys->if_object()) {
      entries.try_emplace("add " + id);
      if (const auto revoked = parse_timestamp(text_of(key.find("revoked"))))
        entries.emplace("revoke " + id, *revoked);
    }
  }
  const Json* bundles = store.find("revoked_bundles");
  if (bundles == nullptr || bundles->if_array() == nullptr) return entries;
  for (const Json& bundle : *bundles->if_array())
    entries.try_emplace("revoke_bundle " + text_of(&bundle));
  return entries;
}

// A folder's own time moves whenever somebody tidies it, so a job is as old as its approval's use.
Timestamp start_of(const std::string& home, const std::string& job) {
  return written_at(join_path(home, "used/" + job)).value_or(Timestamp{});
}

}  // namespace

Json::Array trust_entries(const std::string& home) {
  Json::Array entries;
  for (const auto& [entry, time] : dated_trust_entries(home)) entries.emplace_back(entry);
  return entries;
}

Json::Array lasting_entries(const std::string& home) {
  Json::Array entries = trust_entries(home);
  for (const std::string& job : jobs_in(home + "/invalidated"))
    entries.emplace_back("invalidate " + job);
  return entries;
}

Traces Traces::gather(const std::string& home, const PublicKey& host) {
  Traces traces;
  traces.home_ = home;
  traces.add_trust_changes();
  traces.add_approvals();
  traces.add_job_folders("outputs");
  traces.add_job_folders("quarantine");
  traces.add_invalidations();
  for (const std::string& name : list_folder(home).value_or(std::vector<std::string>{}))
    traces.add_gateway_receipts(name + "/jobs", host);
  return traces;
}

// A trust store can be copied into a new home, but its entries are recorded before its lock is
// made.
void Traces::add_trust_changes() {
  const auto lock = open_file(home_ + "/trust.lock", O_RDONLY);
  if (!lock || !lock_file(lock->get())) return;
  for (const auto& [entry, time] : dated_trust_entries(home_))
    lasting_.emplace(entry, Trace{"trust.json", time, fmt::format(" ({})", shortened(entry, 100))});
}

void Traces::add_invalidations() {
  for (const std::string& job : jobs_in(home_ + "/invalidated"))
    lasting_.emplace("invalidate " + job, Trace{"invalidated/" + job, start_of(home_, job)});
}

void Traces::add_approvals() {
  for (const std::string& job : jobs_in(home_ + "/used")) {
    const std::string path = "used/" + job;
    const auto target = read_link(AT_FDCWD, join_path(home_, path));
    const auto time = written_at(join_path(home_, path));
    if (target && time) starts_.emplace(split(*target, ' ').back(), Trace{path, *time});
  }
  // A runtime may have died between using an approval and recording that. `reconcile` mends it.
  for (const auto& [job, lock_holder] : observe_running(home_)) {
    if (lock_holder != job.process) starts_.erase(job.admitted.attempt);
  }
}

void Traces::add_job_folders(const std::string& folder) {
  for (const std::string& job : jobs_in(join_path(home_, folder)))
    jobs_.emplace(job, Trace{join_path(folder, job), start_of(home_, job)});
}

void Traces::add_gateway_receipts(const std::string& jobs, const PublicKey& host) {
  for (const std::string& job : jobs_in(join_path(home_, jobs))) {
    const std::string path = fmt::format("{}/{}/receipt.json", jobs, job);
    const auto envelope = read_envelope(join_path(home_, path), receipt_payload_type);
    if (!envelope) continue;
    const auto receipt = verify_receipt(*envelope, host);
    if (receipt && receipt->log_head)
      receipts_.emplace(receipt->attempt, Trace{path, receipt->ended});
  }
}

void Traces::note_start(const Receipt& admitted) {
  starts_.erase(admitted.attempt);
  jobs_.erase(admitted.job_id.value_or(""));
}

void Traces::note_receipt(const Receipt& receipt) {
  note_start(receipt);
  receipts_.erase(receipt.attempt);
}

void Traces::note_event(const Record& record) {
  const Json* found = record.data.find("found");
  if (found != nullptr && found->if_array() != nullptr) {
    for (const Json& entry : *found->if_array()) lasting_.erase(text_of(&entry));
  }
  if (record.event == Event::pruned) {
    pruned_ = record.time;
    has_pruned_list_ = found != nullptr;
  }
  if (record.event == Event::invalidated)
    lasting_.erase("invalidate " + text_of(record.data.find("job_id")));
  if (record.event != Event::trust) return;
  for (const std::string_view change : {"add", "revoke", "revoke_bundle"})
    lasting_.erase(fmt::format("{} {}", change, text_of(record.data.find(change))));
}

// Pruning drops the records of traces that stay. It audits first, and what a rollback takes is
// later than every record that it leaves, so only later traces can show a loss.
std::optional<Timestamp> Traces::excused_until() const {
  if (!pruned_) return std::nullopt;
  // A key that is younger than a record shows a copy that gave every file a new time.
  const Timestamp key_time = written_at(home_ + "/host.pub").value_or(Timestamp{});
  if (key_time <= *pruned_) return pruned_;
  return Timestamp{key_time.unix_milliseconds + longest_copy.milliseconds};
}

std::vector<std::string> Traces::unexplained(std::uint64_t records) const {
  std::vector<std::string> findings;
  const std::string_view loss =
      records == 0 ? "is missing or empty, but the home has" : "has lost the record of";
  // It is all that is left of jobs that were pruned.
  if (records == 0 && path_exists(home_ + "/used/horizon"))
    findings.push_back(fmt::format("the log {} used/horizon", loss));
  const std::optional<Timestamp> excused = excused_until();
  for (const TracesById* traces : {&starts_, &receipts_, &jobs_, &lasting_}) {
    const bool goes_by_time = traces != &lasting_ || !has_pruned_list_;
    for (const auto& [id, trace] : *traces) {
      if (goes_by_time && trace.time <= excused) continue;
      // An approval is given back if its start cannot be recorded.
      if (!written_at(join_path(home_, trace.path))) continue;
      findings.push_back(fmt::format("the log {} {}{}", loss, trace.path, trace.detail));
    }
  }
  return findings;
}

}  // namespace policyc::evidence
