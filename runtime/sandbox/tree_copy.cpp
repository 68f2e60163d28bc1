#include "runtime/sandbox/tree_copy.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/base/file.h"

namespace policyc::sandbox {
namespace {

Result<struct stat> examine(int folder, const std::string& name) {
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
    return fail_errno("cannot examine {}", name);
  return status;
}

Result<> copy_file(int source, int target, const std::string& name, mode_t mode) {
  const Fd from = TRY(open_beneath(source, name, O_RDONLY));
  const Fd to = TRY(open_beneath(target, name, O_WRONLY | O_CREAT | O_EXCL, mode));
  while (const ssize_t copied = sendfile(to.get(), from.get(), nullptr, std::size_t{1} << 30)) {
    if (copied < 0) return fail_errno("cannot copy {}", name);
  }
  return {};
}

}  // namespace

Result<TreeSize> measure_tree(int folder) {
  TreeSize total;
  for (const std::string& name : TRY(list_folder(folder))) {
    const struct stat status = TRY(examine(folder, name));
    const TreeSize inner = S_ISDIR(status.st_mode)
                               ? TRY(measure_tree(TRY(open_beneath(folder, name, O_PATH)).get()))
                               : TreeSize{};
    const off_t content = S_ISREG(status.st_mode) ? status.st_size : 0;
    total.entries += 1 + inner.entries;
    total.rounding.bytes += inner.rounding.bytes + static_cast<std::uint64_t>(std::max<off_t>(
                                                       status.st_blocks * 512 - content, 0));
  }
  return total;
}

Result<> copy_tree(int source, int target) {
  for (const std::string& name : TRY(list_folder(source))) {
    const mode_t mode = TRY(examine(source, name)).st_mode;
    if (S_ISDIR(mode)) {
      TRY(copy_tree(TRY(open_beneath(source, name, O_PATH)).get(),
                    TRY(make_folders_beneath(target, name, 0755)).get()));
    } else if (!S_ISLNK(mode)) {
      TRY(copy_file(source, target, name, (mode & S_IXUSR) != 0 ? 0755 : 0644));
    } else if (symlinkat(TRY(read_link(source, name)).c_str(), target, name.c_str()) != 0) {
      return fail_errno("cannot copy {}", name);
    }
  }
  return {};
}

}  // namespace policyc::sandbox
