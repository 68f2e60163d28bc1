#include "runtime/base/file_lock.h"

#include <fcntl.h>
#include <unistd.h>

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

std::optional<pid_t> lock_holder(int descriptor) {
  struct flock lock = whole_file();
  if (fcntl(descriptor, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

}  // namespace policyc
