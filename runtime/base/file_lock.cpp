#include "runtime/base/file_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <sys/stat.h>
#include <cerrno>

namespace policyc {
namespace {

struct flock whole_file() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

}  // namespace

Result<> lock_file(int descriptor) {
  struct flock lock = whole_file();
  // A reader waits only for writers, and needs no right to write.
  if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) lock.l_type = F_RDLCK;
  if (TEMP_FAILURE_RETRY(fcntl(descriptor, F_SETLKW, &lock)) != 0) return fail_errno("cannot lock");
  return {};
}

bool try_lock_file(int descriptor) {
  struct flock lock = whole_file();
  return fcntl(descriptor, F_SETLK, &lock) == 0;
}

namespace {

bool is_unlinked(const Fd& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace

Result<Fd> create_locked_file(const std::string& path) {
  Fd file;
  // Until it is locked it looks abandoned, and another process may clear it away.
  while (!file || is_unlinked(file)) {
    file = TRY(open_file(path, O_RDWR | O_APPEND | O_CREAT | O_EXCL, 0600));
    TRY(lock_file(file.get()));
  }
  return file;
}

Fd claim_unlocked_file(const std::string& path) {
  Fd file = open_file(path, O_RDWR | O_APPEND | O_NOFOLLOW).value_or(Fd());
  if (!file || !try_lock_file(file.get()) || is_unlinked(file)) return {};
  return file;
}

std::optional<pid_t> lock_holder(int descriptor) {
  struct flock lock = whole_file();
  if (fcntl(descriptor, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

}  // namespace policyc
