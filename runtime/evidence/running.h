// running/ATTEMPT in the home: all that must be cleaned up if the runtime dies. The runtime holds a
// lock on it, so a file without one was abandoned.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/support/file.h"

namespace policyc {

struct RunningJob {
  Receipt admitted;
  std::int64_t process = 0;  // the runtime's
  std::vector<std::string> cgroups{};
  std::string out;
  std::string draft;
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

 private:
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

}  // namespace policyc
