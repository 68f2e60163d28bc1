#include "runtime/base/walk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

std::string shown(const std::string& path) { return printable(shortened(path, 200)); }

class Walker {
 public:
  explicit Walker(Folders folders) : folders_(folders) {}

  Result<std::vector<FolderEntry>> walk(int folder) && {
    TRY(visit_folder(folder, "", 0));
    return std::move(entries_);
  }

 private:
  Result<> visit_folder(int folder, const std::string& prefix, std::size_t depth) {
    if (depth > output_depth_limit) {
      return fail("{}: folders nest more than {} deep", shown(prefix), output_depth_limit);
    }
    const std::vector<std::string> names =
        TRY(within("/out/" + shown(prefix), list_folder(folder)));
    for (const std::string& name : names) TRY(visit_entry(folder, name, prefix + name, depth));
    return {};
  }

  Result<> visit_entry(int folder, const std::string& name, std::string path, std::size_t depth) {
    if (++visited_ > output_entry_limit) {
      return fail("there are more than {} files and folders", output_entry_limit);
    }
    if (path.size() > output_path_limit) {
      return fail("{}: the path is longer than {} bytes", shown(path), output_path_limit);
    }
    struct stat status{};
    if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      return unreadable(errno, path);
    }
    if (!S_ISDIR(status.st_mode)) {
      const Size size{std::min(static_cast<std::uint64_t>(status.st_size), largest_quantity)};
      entries_.push_back({std::move(path), status.st_mode, status.st_nlink, size});
      return {};
    }
    if (folders_ == Folders::listed) entries_.push_back({path, status.st_mode, status.st_nlink});
    const Result<Fd> inner = open_at(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!inner) return unreadable(inner.error().system_code, path);
    return visit_folder(inner->get(), path + '/', depth + 1);
  }

  static Failure unreadable(int code, const std::string& path) {
    return fail("{}: cannot be examined: {}", shown(path), std::strerror(code));
  }

  Folders folders_;
  std::vector<FolderEntry> entries_;
  std::size_t visited_ = 0;
};

}  // namespace

Result<std::vector<FolderEntry>> walk_folder(int folder, Folders folders) {
  return Walker(folders).walk(folder);
}

}  // namespace policyc
