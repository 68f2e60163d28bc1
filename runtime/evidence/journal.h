// An attempt's journal, running/ATTEMPT in the home, lists all that must be cleaned up if the
// runtime dies. The runtime holds a lock on it, so a journal without one was abandoned.
//
// Its first line is the job, and each later line is something that the job is about to do or has
// done. Here request 1 was answered, and nobody knows what became of request 2:
//
//   {"admitted":{…},"cgroups":[…],"draft":"…","format":1,"out":"…","process":4711}
//   {"effect":{"method":"POST",…},"forwarding":1}
//   {"answered":1}
//   {"effect":{"method":"POST",…},"forwarding":2}
//
// Each entry starts with its line break, so one that a crash tore spoils no other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/format/receipt.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

// A secret that was given to a job, or may have been. Never its value.
struct JournaledCredential {
  CredentialRecord record;
  Duration lifetime{};
  std::vector<std::string> hosts{};
  std::vector<std::string> revoke{};  // a command; none for a variable or a file
};

enum class Durability : std::uint8_t { unsynced, synced };

struct RunningJob {
  Receipt admitted;
  std::int64_t process = 0;  // the runtime's
  std::vector<std::string> cgroups{};
  std::string out;
  std::string draft;
  // From the later lines. Only `Journal::read` fills these.
  std::vector<JournaledCredential> credentials{};
  std::vector<UncertainEffect> unanswered{};
  std::optional<SessionAccount> session{};
  std::vector<PackageRecord> packages{};
};

// Holds the lock for as long as it lives.
class Journal {
 public:
  static Result<Journal> create(const Home& home, const RunningJob& job);
  // Nothing if its runtime is alive, or somebody else has claimed it.
  static std::optional<Journal> claim_abandoned(const Home& home, const std::string& attempt);

  [[nodiscard]] Result<RunningJob> read() const;
  void remove() const;

  // Replaces what was noted of the same secret.
  Result<> note_credential(const JournaledCredential& credential, Durability durability);
  // These three survive the runtime's death, but not a power cut.
  Result<> note_forwarding(std::uint64_t number, const UncertainEffect& effect);
  Result<> note_answered(std::uint64_t number);
  Result<> note_package(const PackageRecord& package);
  // `news` adds to what was noted before, and a step replaces the one with its number.
  Result<> note_session(const SessionAccount& news, Durability durability);

 private:
  Result<> sync();
  Result<> append(const Json& entry);

  std::string path_;
  Fd file_;
  bool has_durable_name_ = false;
};

// The attempts that have a journal, whether their runtime is alive or not.
Result<std::vector<std::string>> running_attempts(const Home& home);
bool has_journal(const Home& home, const std::string& attempt);

// Of an attempt that may be running. Not for its own runtime: looking would release the lock.
Result<RunningJob> read_journal(const Home& home, const std::string& attempt);

struct ObservedJob {
  RunningJob job;
  std::optional<pid_t> lock_holder;
};
// It leaves out a journal that cannot be read, so that one cannot keep `stop` from the other jobs.
// Not for a process that holds one of the locks: looking would release it.
Result<std::vector<ObservedJob>> observe_running(const Home& home);

}  // namespace policyc::evidence
