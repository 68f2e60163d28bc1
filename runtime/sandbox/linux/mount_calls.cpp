#include "runtime/sandbox/linux/mount_calls.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace policyc::sandbox {
namespace {

unsigned attributes_of(MountAccess access) {
  unsigned attributes = MOUNT_ATTR_NOSUID;
  if (!access.writable) attributes |= MOUNT_ATTR_RDONLY;
  if (!access.executable) attributes |= MOUNT_ATTR_NOEXEC;
  if (!access.devices) attributes |= MOUNT_ATTR_NODEV;
  return attributes;
}

}  // namespace

Result<Fd> new_mount(const char* type, std::initializer_list<MountOption> options,
                     MountAccess access) {
  const Fd context(static_cast<int>(syscall(SYS_fsopen, type, FSOPEN_CLOEXEC)));
  if (!context) return fail_errno("cannot mount {}", type);
  for (const auto& [name, value] : options) {
    if (syscall(SYS_fsconfig, context.get(),
                value.empty() ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING, name,
                value.empty() ? nullptr : value.c_str(), 0) != 0) {
      return fail_errno("cannot mount {} with `{}`", type, name);
    }
  }
  if (syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return fail_errno("cannot mount {}", type);
  }
  Fd mount(static_cast<int>(
      syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, attributes_of(access))));
  if (!mount) return fail_errno("cannot mount {}", type);
  return mount;
}

Result<Fd> bind_mount(int source, MountAccess access, bool recursive) {
  const int flags =
      OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0);
  Fd mount(static_cast<int>(syscall(SYS_open_tree, source, "", flags)));
  if (!mount) return fail_errno("cannot bind it");
  TRY(restrict_mount(mount.get(), access, recursive));
  return mount;
}

Result<> restrict_mount(int mount, MountAccess access, bool recursive) {
  mount_attr change{.attr_set = attributes_of(access)};
  const int flags = AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0);
  if (syscall(SYS_mount_setattr, mount, "", flags, &change, sizeof change) == 0) return {};
  return fail_errno("cannot restrict the mount");
}

Result<> attach_mount(int mount, int place) {
  constexpr int flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
  if (syscall(SYS_move_mount, mount, "", place, "", flags) == 0) return {};
  return fail_errno("cannot attach the mount");
}

}  // namespace policyc::sandbox
