// running/ATTEMPT in the home: all that must be cleaned up if the runtime dies. The runtime holds a
// lock on it, so a file without one was abandoned.
//
// Its first line is the job. A journal follows, one JSON entry to a line. Each entry starts with
// its line break, so one that a crash tore spoils no other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/base/file.h"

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
  // From the journal. Only `RunningFile::read` fills these.
  std::vector<JournaledCredential> credentials{};
  std::vector<UncertainEffect> unanswered{};
};

// The locked file.
class RunningFile {
 public:
  static Result<RunningFile> create(const std::string& home, const RunningJob& job);
  // Nothing if its runtime is alive, or somebody else has claimed it.
  static std::optional<RunningFile> claim_abandoned(const std::string& home,
                                                    const std::string& attempt);

  [[nodiscard]] Result<RunningJob> read() const;
  void remove() const;

  // Replaces what was noted of the same secret.
  Result<> note_credential(const JournaledCredential& credential, Durability durability);
  // These two survive the runtime's death, but not a power cut.
  Result<> note_forwarding(std::uint64_t number, const UncertainEffect& effect);
  Result<> note_answered(std::uint64_t number);

 private:
  Result<> append(const Json& entry);

  std::string path_;
  Fd file_;
};

std::vector<std::string> running_attempts(const std::string& home);
bool has_running_file(const std::string& home, const std::string& attempt);

struct ObservedJob {
  RunningJob job;
  std::optional<pid_t> lock_holder;
};
// Not for a process that holds one of the locks: looking would release it.
std::vector<ObservedJob> observe_running(const std::string& home);

}  // namespace policyc::evidence
