#include "runtime/format/mount_table.h"

#include "runtime/base/path.h"
#include "runtime/base/result.h"

namespace policyc {

bool is_tree(const Mount& mount) {
  return mount.kind == MountKind::image || mount.kind == MountKind::host;
}

bool has_source(const Mount& mount) { return is_tree(mount) || mount.kind == MountKind::device; }

bool is_writable_input(const Mount& mount) {
  return mount.kind == MountKind::input && mount.writable;
}

bool is_standard_setting(const Mount& mount) {
  const bool is_standard = mount.rule.starts_with("std.") && !mount.rule.contains(".policy:");
  return is_standard && mount.kind == MountKind::image && mount.optional &&
         mount.path.starts_with("/etc/");
}

std::string source_at(const Mount& mount, std::string_view path) {
  return rebased_path(path, mount.path, mount.source);
}

bool gives(const Mount& mount, Access access) {
  const MountKind kind = mount.kind;
  switch (access) {
    case Access::read:
      return kind != MountKind::hidden && kind != MountKind::link;
    case Access::write:
      // /proc is read-only, but its links lead to the job's streams.
      return kind == MountKind::scratch || kind == MountKind::output || kind == MountKind::device ||
             kind == MountKind::terminals || kind == MountKind::proc || mount.writable;
    case Access::execute:
      return mount.executable;
  }
  broken_invariant("unknown access");
}

std::string through_usual_link(const std::string& path) {
  for (const auto& [link, target] : usual_links) {
    if (is_within(path, link)) return rebased_path(path, link, target);
  }
  return path;
}

bool is_as_compiled(const std::string& written, const std::string& real) {
  return real == written || real == through_usual_link(written);
}

}  // namespace policyc
