#include "runtime/sandbox/linux/prepared_mount.h"

#include <algorithm>

#include "runtime/base/path.h"

namespace policyc::sandbox {

std::vector<std::size_t> holders_of(const PreparedMounts& mounts) {
  std::map<std::string_view, std::size_t> earlier;
  std::vector<std::size_t> holders;
  for (const PreparedMount& prepared : mounts) {
    const std::size_t own = holders.size();
    auto holder = earlier.end();
    for (std::string path = prepared.mount.path; path != "/" && holder == earlier.end();
         path = parent_path(path)) {
      holder = earlier.find(path);
    }
    holders.push_back(holder == earlier.end() ? own : holder->second);
    if (prepared.mount.kind != MountKind::hidden) earlier[prepared.mount.path] = own;
  }
  return holders;
}

bool is_hidden(const MountTable& table, const std::string& path) {
  return std::ranges::any_of(table, [&](const Mount& mount) {
    return mount.kind == MountKind::hidden && is_within(path, mount.path);
  });
}

std::string cannot_mount(const Mount& mount) {
  const std::string& path = has_source(mount) ? mount.source : mount.path;
  return fmt::format("cannot {} {}{}", mount.kind == MountKind::hidden ? "hide" : "mount", path,
                     mount.rule.empty() ? "" : " (" + mount.rule + ")");
}

}  // namespace policyc::sandbox
