#include "runtime/sandbox/linux/tree_copy.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/walk.h"

namespace policyc::sandbox {
namespace {

Result<> copy_file(int source, int target, const std::string& name) {
  const Fd from = TRY(open_beneath(source, name, O_RDONLY));
  struct stat status{};
  if (fstat(from.get(), &status) != 0) return fail_errno("cannot examine {}", name);
  const Fd to = TRY(open_beneath(target, name, O_WRONLY | O_CREAT | O_EXCL,
                                 (status.st_mode & S_IXUSR) != 0 ? 0755 : 0644));
  for (off_t left = status.st_size; left > 0;) {
    const ssize_t copied = sendfile(to.get(), from.get(), nullptr, static_cast<std::size_t>(left));
    if (copied <= 0) return fail_errno("cannot copy {}", name);
    left -= copied;
  }
  return set_modified(to.get(), "", status.st_mtim);
}

}  // namespace

Result<TreeSize> measure_tree(int folder) {
  TreeSize total;
  TRY(walk_tree(folder, {}, [&](const WalkEntry& entry) -> Result<WalkStep> {
    const off_t content = S_ISREG(entry.status.st_mode) ? entry.status.st_size : 0;
    ++total.entries;
    total.rounding.bytes +=
        static_cast<std::uint64_t>(std::max<off_t>((entry.status.st_blocks * 512) - content, 0));
    return WalkStep::go_on;
  }));
  return total;
}

Result<> TreeCopy::add_file(const std::string& path) {
  if (std::string folder = parent_path(path); folder != last_path_) {
    last_source_ = TRY(open_beneath(source_, folder, O_PATH | O_DIRECTORY));
    last_target_ = TRY(make_folders_beneath(target_, folder, 0755));
    last_path_ = std::move(folder);
  }
  added_.insert(path);
  return copy_file(last_source_.get(), last_target_.get(), base_name(path));
}

Result<> TreeCopy::add_rest() {
  struct OpenFolder {
    Fd copy;
    timespec modified;
  };
  std::vector<OpenFolder> folders;  // those above the entry
  // Each new name changes the time of its folder, so that is set when the walk leaves it.
  const auto leave_folders_beyond = [&](std::size_t depth) -> Result<> {
    for (; folders.size() > depth; folders.pop_back())
      TRY(set_modified(folders.back().copy.get(), ".", folders.back().modified));
    return {};
  };
  struct stat top{};
  if (fstat(source_, &top) != 0) return fail_errno("cannot examine it");
  folders.push_back({TRY(open_beneath(target_, ".", O_PATH)), top.st_mtim});
  TRY(walk_tree(source_, {}, [&](const WalkEntry& entry) -> Result<WalkStep> {
    TRY(leave_folders_beyond(entry.depth));
    const int into = folders.back().copy.get();
    const std::string& name = entry.name;
    const mode_t mode = entry.status.st_mode;
    if (S_ISDIR(mode)) {
      folders.push_back({TRY(make_folders_beneath(into, name, 0755)), entry.status.st_mtim});
      return WalkStep::go_on;
    }
    if (!S_ISLNK(mode)) {
      if (!added_.contains(entry.path)) TRY(copy_file(entry.folder, into, name));
      return WalkStep::go_on;
    }
    if (symlinkat(TRY(read_link(entry.folder, name)).c_str(), into, name.c_str()) != 0)
      return fail_errno("cannot copy {}", name);
    TRY(set_modified(into, name, entry.status.st_mtim));
    return WalkStep::go_on;
  }));
  return leave_folders_beyond(0);
}

Result<> set_modified(int folder, const std::string& name, const timespec& time) {
  const std::array times{timespec{.tv_nsec = UTIME_OMIT}, time};
  if ((name.empty() ? futimens(folder, times.data())
                    : utimensat(folder, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW)) == 0)
    return {};
  return fail_errno("cannot set the time of {}", name);
}

}  // namespace policyc::sandbox
