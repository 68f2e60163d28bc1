#include "runtime/sandbox/linux/own_kernel_tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>

#include "runtime/base/path.h"
#include "runtime/sandbox/linux/prepared_mount.h"

namespace policyc::sandbox {

Result<std::vector<std::string>> own_kernel_mounts(const Bundle& bundle, int tree) {
  const std::string_view kernel = traits_of(bundle.boundary).title;
  std::vector<std::string> pairs;
  for (const Mount& mount : bundle.mounts) {
    if (mount.kind == MountKind::hidden && mount.path.starts_with("/proc/"))
      return fail("cannot hide {} ({}): {} has a /proc of its own", mount.path, mount.rule, kernel);
    const bool is_folder = mount.kind == MountKind::proc || mount.kind == MountKind::terminals;
    if ((!is_folder && mount.kind != MountKind::device) || is_hidden(bundle.mounts, mount.path))
      continue;
    if (!is_folder && mount.source != own_terminal_device &&
        std::ranges::count(own_kernel_devices, mount.source) == 0) {
      return fail("cannot mount {} ({}): {} has no such device", mount.source, mount.rule, kernel);
    }
    // A host that lacks an optional device has left no place for it.
    if (!open_beneath(tree, "." + mount.path, O_PATH)) continue;
    pairs.insert(pairs.end(), {is_folder ? mount.path : mount.source, mount.path});
  }
  return pairs;
}

Result<std::vector<RestrictedPlace>> restricted_places(int tree, std::vector<std::string> paths) {
  paths.emplace_back("/");
  std::ranges::sort(paths);
  struct stat root{};
  if (fstat(tree, &root) != 0) return fail_errno("cannot examine the job's root");
  std::vector<RestrictedPlace> places;
  for (const std::string& path : paths) {
    const auto opened = open_beneath(tree, "." + path, O_PATH);
    if (!opened && opened.error().system_code == ENOENT) continue;  // beneath a hidden folder
    if (!opened) return Failure(opened.error());
    struct statvfs system{};
    struct stat status{};
    if (fstatvfs(opened->get(), &system) != 0 || fstat(opened->get(), &status) != 0)
      return fail_errno("cannot examine {}", path);
    // The runtime's own file, which nobody may execute. A host's file can lose its name too.
    if (status.st_nlink == 0 && status.st_dev == root.st_dev) continue;
    RestrictedPlace place{path, (system.f_flag & ST_RDONLY) == 0, (system.f_flag & ST_NOEXEC) == 0};
    // A mount that is restricted as its parent is comes along with it.
    const auto parent = std::find_if(places.rbegin(), places.rend(), [&](const auto& other) {
      return is_within(path, other.path);
    });
    if (parent == places.rend() || place.writable || parent->writable ||
        parent->executable != place.executable)
      places.push_back(std::move(place));
  }
  return places;
}

}  // namespace policyc::sandbox
