#include "compiler/cli/rewrite.h"

#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::compiler {

Result<> rewrite_file(const std::string& path, std::string_view text) {
  const std::string target = TRY(real_path(path));
  struct stat old{};
  if (stat(target.c_str(), &old) != 0 || access(target.c_str(), W_OK) != 0) {
    return fail_errno("cannot write {}", path);
  }
  if (old.st_nlink > 1) {
    return fail("{} has other hard links, which replacing it would cut off", path);
  }
  const mode_t mode = old.st_mode & ACCESSPERMS;
  TRY(replace_file_durably(target, text, mode));
  // Only root may give a file away, but a member of its group can keep that.
  if (lchown(target.c_str(), old.st_uid, old.st_gid) != 0) {
    std::ignore = lchown(target.c_str(), static_cast<uid_t>(-1), old.st_gid);
  }
  // The umask may have narrowed it.
  if (chmod(target.c_str(), mode) != 0) return fail_errno("cannot keep the mode of {}", path);
  return {};
}

}  // namespace policyc::compiler
