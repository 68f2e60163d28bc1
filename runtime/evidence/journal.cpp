#include "runtime/evidence/journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "runtime/base/file_lock.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/path.h"
#include "runtime/evidence/record.h"
#include "runtime/format/session_fields.h"

namespace policyc::evidence {

constexpr std::int64_t journal_format = 1;

struct StoredJob {
  RunningJob job;
  Json admitted;
};

void describe(auto& field, StoredJob& stored) {
  std::int64_t format = journal_format;
  field("format", format);
  field("admitted", stored.admitted);
  field("process", stored.job.process);
  field("cgroups", stored.job.cgroups);
  field("out", stored.job.out);
  field("draft", stored.job.draft);
}

void describe(auto& field, JournaledCredential& credential) {
  field("record", credential.record);
  field("lifetime_ms", credential.lifetime);
  field("hosts", credential.hosts);
  field.optional("revoke", credential.revoke);
}

// A credential; or `forwarding` with its effect; or `answered`; or news of a session; or a package.
struct JournalEntry {
  std::optional<JournaledCredential> credential{};
  std::optional<std::uint64_t> forwarding{};
  std::optional<UncertainEffect> effect{};
  std::optional<std::uint64_t> answered{};
  std::optional<SessionAccount> session{};
  std::optional<PackageRecord> package{};
};

void describe(auto& field, JournalEntry& entry) {
  field.optional("credential", entry.credential);
  field.optional("forwarding", entry.forwarding);
  field.optional("effect", entry.effect);
  field.optional("answered", entry.answered);
  field.optional("session", entry.session);
  field.optional("package", entry.package);
}

namespace {

// The journal grows with a job's requests, so it is never held whole.
class JournalLines {
 public:
  explicit JournalLines(const Fd& file) : descriptor_(file.get()) {}

  [[nodiscard]] bool is_at_end() const { return is_at_end_; }

  Result<std::string> next() {
    std::string line;
    while (line.size() <= record_size_limit.bytes) {
      const std::size_t end = unread_.find('\n');
      line += unread_.substr(0, end);
      if (end != std::string_view::npos) {
        unread_.remove_prefix(end + 1);
        return line;
      }
      const ssize_t length = pread(descriptor_, buffer_.data(), buffer_.size(), offset_);
      if (length < 0) return fail_errno("cannot read");
      is_at_end_ = length == 0;
      if (is_at_end_) return line;
      offset_ += length;
      unread_ = {buffer_.data(), static_cast<std::size_t>(length)};
    }
    return fail("a line is longer than {}", to_string(record_size_limit));
  }

 private:
  int descriptor_;
  off_t offset_ = 0;
  std::array<char, 16384> buffer_{};
  std::string_view unread_;
  bool is_at_end_ = false;
};

void replace_or_add(std::vector<JournaledCredential>& credentials, JournaledCredential latest) {
  const auto earlier = std::ranges::find_if(credentials, [&](const JournaledCredential& other) {
    return other.record.secret == latest.record.secret;
  });
  (earlier == credentials.end() ? credentials.emplace_back() : *earlier) = std::move(latest);
}

void add_news(SessionAccount& account, SessionAccount news) {
  std::vector<StepRecord> steps = std::move(account.steps);
  for (StepRecord& step : news.steps) {
    const auto place = std::ranges::lower_bound(steps, step.number, {}, &StepRecord::number);
    (place == steps.end() ? steps.emplace_back() : *place) = std::move(step);
  }
  news.exports.insert(news.exports.begin(), account.exports.begin(), account.exports.end());
  account = std::move(news);
  account.steps = std::move(steps);
}

void read_entries(JournalLines& lines, RunningJob& job) {
  std::map<std::uint64_t, UncertainEffect> unanswered;
  while (!lines.is_at_end()) {
    const auto line = lines.next();
    if (!line) break;
    JournalEntry entry = decode_text<JournalEntry>(*line).value_or(JournalEntry{});
    if (entry.credential) replace_or_add(job.credentials, std::move(*entry.credential));
    if (entry.forwarding && entry.effect) unanswered[*entry.forwarding] = std::move(*entry.effect);
    if (entry.package) job.packages.push_back(std::move(*entry.package));
    if (entry.answered) unanswered.erase(*entry.answered);
    if (entry.session)
      add_news(job.session ? *job.session : job.session.emplace(), std::move(*entry.session));
  }
  for (auto& [number, effect] : unanswered) job.unanswered.push_back(std::move(effect));
}

Result<RunningJob> read_job(JournalLines& lines) {
  const Json json = TRY(parse_json(TRY(lines.next())));
  TRY(check_format(json, journal_format));
  auto stored = TRY(decode<StoredJob>(json));
  stored.job.admitted = TRY(parse_predicate(stored.admitted));
  return std::move(stored.job);
}

}  // namespace

Result<Journal> Journal::create(const Home& home, const RunningJob& job) {
  TRY(make_folders(home.journals(), 0700));
  Journal journal;
  journal.path_ = home.journal(job.admitted.attempt);
  journal.file_ = TRY(create_locked_file(journal.path_));
  const auto written =
      write_all(journal.file_.get(), canonical_json(encode(StoredJob{job, to_json(job.admitted)})));
  if (written) return journal;
  journal.remove();
  return Failure(within(journal.path_, written).error());
}

std::optional<Journal> Journal::claim_abandoned(const Home& home, const std::string& attempt) {
  Journal journal;
  journal.path_ = home.journal(attempt);
  journal.file_ = claim_unlocked_file(journal.path_);
  if (!journal.file_) return std::nullopt;
  return journal;
}

Result<RunningJob> Journal::read() const {
  JournalLines lines(file_);
  RunningJob job = TRY(within(path_, read_job(lines)));
  read_entries(lines, job);
  return job;
}

void Journal::remove() const { unlink(path_.c_str()); }

Result<> Journal::note_credential(const JournaledCredential& credential, Durability durability) {
  TRY(append(encode(JournalEntry{.credential = credential})));
  return durability == Durability::synced ? sync() : Result<>();
}

Result<> Journal::note_session(const SessionAccount& news, Durability durability) {
  TRY(append(encode(JournalEntry{.session = news})));
  return durability == Durability::synced ? sync() : Result<>();
}

Result<> Journal::sync() {
  // Not by its path: closing a second descriptor would release the lock.
  if (fdatasync(file_.get()) != 0) return fail_errno("cannot sync {}", path_);
  if (has_durable_name_) return {};
  const std::string folder = parent_path(path_);
  TRY(sync_path(folder));
  TRY(sync_path(parent_path(folder)));
  has_durable_name_ = true;
  return {};
}

Result<> Journal::note_forwarding(std::uint64_t number, const UncertainEffect& effect) {
  return append(encode(JournalEntry{.forwarding = number, .effect = effect}));
}

Result<> Journal::note_answered(std::uint64_t number) {
  return append(encode(JournalEntry{.answered = number}));
}

Result<> Journal::note_package(const PackageRecord& package) {
  return append(encode(JournalEntry{.package = package}));
}

Result<> Journal::append(const Json& entry) {
  return within(path_, write_all(file_.get(), "\n" + canonical_json(entry)));
}

Result<std::vector<std::string>> running_attempts(const Home& home) {
  auto attempts = list_folder(home.journals());
  if (!attempts && attempts.error().system_code == ENOENT) return {};
  return attempts;
}

bool has_journal(const Home& home, const std::string& attempt) {
  return path_exists(home.journal(attempt));
}

Result<RunningJob> read_journal(const Home& home, const std::string& attempt) {
  const Fd file = TRY(open_file(home.journal(attempt), O_RDONLY));
  JournalLines lines(file);
  RunningJob job = TRY(read_job(lines));
  read_entries(lines, job);
  return job;
}

Result<std::vector<ObservedJob>> observe_running(const Home& home) {
  std::vector<ObservedJob> observed;
  for (const std::string& attempt : TRY(running_attempts(home))) {
    const auto file = open_file(home.journal(attempt), O_RDONLY);
    if (!file) continue;
    JournalLines lines(*file);
    if (auto job = read_job(lines)) observed.push_back({std::move(*job), lock_holder(file->get())});
  }
  return observed;
}

}  // namespace policyc::evidence
