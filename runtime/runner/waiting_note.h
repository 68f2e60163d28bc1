// A sandbox that waits for a job has no journal yet. A note, prepared/ATTEMPT in the home, lists
// its cgroups, one to a line. Its runtime holds a lock on it, so a note without one was abandoned.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/home/home.h"

namespace policyc::runner {

class WaitingNote {
 public:
  static Result<WaitingNote> create(const Home& home, const std::string& attempt,
                                    const std::vector<std::string>& cgroups);

  // Once its cgroups are gone, or a journal lists them.
  void remove() const;

 private:
  std::string path_;
  Fd file_;
};

// Removes what the abandoned notes list. A note stays for the next call if that fails. Not for a
// process that holds a note: looking would release its lock.
void remove_abandoned_sandboxes(const Home& home);

}  // namespace policyc::runner
