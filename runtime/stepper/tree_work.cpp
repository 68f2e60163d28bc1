#include "runtime/stepper/tree_work.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::stepper {
namespace {

Result<bool> print_one_status(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return fail_errno("cannot examine {}", path);
  const std::string target = S_ISLNK(status.st_mode) ? read_link(AT_FDCWD, path).value_or("") : "";
  TRY(write_all(STDOUT_FILENO,
                fmt::format("{1} {2} {3} {4}{0}{5}{0}{6}{0}", '\0', status.st_mode, status.st_size,
                            std::max<time_t>(status.st_mtim.tv_sec, 0), status.st_mtim.tv_nsec,
                            path, target)));
  return S_ISDIR(status.st_mode);
}

Result<> print_beneath(const std::string& folder, std::uint64_t depth) {
  std::vector<std::string> names = TRY(list_folder(folder));
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const Result<bool> is_folder = print_one_status(join_path(folder, name));
    if (!is_folder && is_folder.error().system_code == ENOENT) continue;
    const bool is_open = access(join_path(folder, name).c_str(), R_OK | X_OK) == 0;
    if (TRY(is_folder) && depth > 1 && is_open)
      TRY(print_beneath(join_path(folder, name), depth - 1));
  }
  return {};
}

class ChangeWatch {
 public:
  explicit ChangeWatch(std::string top) : top_(std::move(top)) {}

  Result<> run(std::uint64_t depth) {
    if (!changes_) return fail_errno("cannot watch with inotify");
    TRY(add({"", depth}, false));
    TRY(write_all(STDOUT_FILENO, "ready\n"));
    while (!folders_.empty()) {
      std::array<char, 16384> buffer{};
      const std::size_t filled = TRY(read_some(changes_.get(), buffer.data(), buffer.size()));
      for (std::size_t at = 0; at < filled;) {
        inotify_event event{};
        std::memcpy(&event, &buffer[at], sizeof event);
        TRY(take(event, event.len > 0 ? &buffer[at + sizeof event] : ""));
        at += sizeof event + event.len;
      }
    }
    return {};
  }

 private:
  struct Folder {
    std::string prefix;  // of the names in it
    std::uint64_t depth;
  };

  static Result<> print(std::string_view event, const std::string& name) {
    std::string line = fmt::format("{} ", event);
    for (const char byte : name)
      line += byte == '%' || byte == '\n' ? fmt::format("%{:02X}", byte) : std::string(1, byte);
    return write_all(STDOUT_FILENO, line + "\n");
  }

  // A new folder may have been filled before it is watched, so what it holds counts as created.
  Result<> add(const Folder& folder, bool is_new) {
    const bool is_top = folder.prefix.empty();
    const std::string path = normalise_path(join_path(top_, folder.prefix));
    const int watch = inotify_add_watch(changes_.get(), path.c_str(),
                                        IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE |
                                            IN_ONLYDIR | (is_top ? 0 : IN_DONT_FOLLOW));
    if (watch < 0 && !is_top && (errno == ENOTDIR || errno == ENOENT)) return {};
    if (watch < 0) return fail_errno("cannot watch {}", path);
    folders_.insert_or_assign(watch, folder);
    for (const std::string& name : list_folder(path).value_or(std::vector<std::string>{})) {
      if (is_new) TRY(print("create", folder.prefix + name));
      if (folder.depth > 0) TRY(add({folder.prefix + name + "/", folder.depth - 1}, is_new));
    }
    return {};
  }

  Result<> take(const inotify_event& event, const std::string& name) {
    const auto has = [&](std::uint32_t bits) { return (event.mask & bits) != 0; };
    if (has(IN_Q_OVERFLOW)) return fail("changes came too quickly, and some were lost");
    if (has(IN_IGNORED)) folders_.erase(event.wd);
    const auto found = folders_.find(event.wd);
    if (found == folders_.end() || name.empty()) return {};
    const std::string path = found->second.prefix + name;
    if (has(IN_MODIFY)) return print("write", path);
    if (has(IN_ATTRIB)) return print("chmod", path);
    if (has(IN_DELETE)) return print("remove", path);
    if (has(IN_MOVED_FROM)) {
      std::erase_if(folders_,
                    [&](const auto& it) { return it.second.prefix.starts_with(path + "/"); });
      return print("rename", path);
    }
    TRY(print("create", path));
    return has(IN_ISDIR) && found->second.depth > 0
               ? add({path + "/", found->second.depth - 1}, has(IN_CREATE))
               : Result<>();
  }

  std::string top_;
  Fd changes_{inotify_init1(IN_CLOEXEC)};
  std::map<int, Folder> folders_;
};

}  // namespace

Result<> print_status(const std::string& path, std::uint64_t depth) {
  if (depth > 0) return print_beneath(path, depth);
  TRY(print_one_status(path));
  return {};
}

Result<> make_new_folder(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    return Failure(S_ISDIR(status.st_mode) ? Error{path + " is a folder already", EEXIST}
                                           : Error{path + " exists, and is no folder", ENOTDIR});
  }
  TRY(make_folders(path, 0777));
  return print_status(path, 0);
}

Result<> move_entry(const std::string& from, const std::string& to) {
  struct stat status{};
  if (lstat(from.c_str(), &status) == 0 && !path_exists(parent_path(to)))
    TRY(make_folders(parent_path(to), 0777));
  if (std::rename(from.c_str(), to.c_str()) != 0)
    return fail_errno("cannot move {} to {}", from, to);
  return print_status(to, 0);
}

Result<> print_changes(const std::string& path, std::uint64_t depth) {
  return ChangeWatch(path).run(depth);
}

}  // namespace policyc::stepper
