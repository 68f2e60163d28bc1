#include "runtime/runner/waiting_note.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/base/file_lock.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/boundaries/boundaries.h"

namespace policyc::runner {

Result<WaitingNote> WaitingNote::create(const Home& home, const std::string& attempt,
                                        const std::vector<std::string>& cgroups) {
  TRY(make_folders(home.waiting_notes(), 0700));
  WaitingNote note;
  note.path_ = home.waiting_note(attempt);
  note.file_ = TRY(create_locked_file(note.path_));
  const Result<> written = write_all(note.file_.get(), join(cgroups, "\n") + "\n");
  if (!written) note.remove();
  TRY(written);
  return note;
}

void WaitingNote::remove() const { unlink(path_.c_str()); }

void remove_abandoned_sandboxes(const Home& home) {
  for (const std::string& attempt :
       list_folder(home.waiting_notes()).value_or(std::vector<std::string>{})) {
    const std::string path = home.waiting_note(attempt);
    const Fd note = claim_unlocked_file(path);
    const auto text = note ? read_all(note.get(), mebibytes(1)).value_or("") : "";
    // A line that was torn could name the parent of other jobs' cgroups.
    const auto is_gone = [&](std::string_view cgroup) {
      return !cgroup.contains("/policyrun-" + attempt) ||
             sandbox::remove_left_cgroups(std::string(cgroup));
    };
    if (note && std::ranges::all_of(split(text, '\n'), is_gone)) unlink(path.c_str());
  }
}

}  // namespace policyc::runner
