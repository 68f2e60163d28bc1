#include "runtime/sandbox/linux/layer_mount.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include "runtime/sandbox/linux/mount_calls.h"

namespace policyc::sandbox {
namespace {

Result<Fd> open_mapping(pid_t process, const HostIdentity& identity) {
  const Fd folder = TRY(open_file(fmt::format("/proc/{}", process), O_PATH | O_DIRECTORY));
  TRY(write_existing(folder.get(), "uid_map", fmt::format("{} {} 1", geteuid(), identity.user)));
  TRY(write_existing(folder.get(), "gid_map", fmt::format("{} {} 1", getegid(), identity.group)));
  return open_at(folder.get(), "ns/user", O_RDONLY);
}

// The kernel takes a mapping of ids only as a user namespace, and only a process can make one.
Result<Fd> mapping_to(const HostIdentity& identity) {
  const auto child = static_cast<pid_t>(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
  if (child < 0) return fail_errno("cannot make a user namespace");
  if (child == 0) {
    close_range(0, ~0U, 0);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) sleep(60);
    _exit(0);
  }
  auto mapping = open_mapping(child, identity);
  ::kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return mapping;
}

}  // namespace

Result<Fd> view_layer_as(const HostIdentity& identity, const std::string& root) {
  Fd view = TRY(
      bind_mount(TRY(open_file(root, O_PATH | O_DIRECTORY)).get(), {.executable = true}, false));
  const Fd mapping = TRY(mapping_to(identity));
  mount_attr change{.attr_set = MOUNT_ATTR_IDMAP,
                    .propagation = MS_PRIVATE,
                    .userns_fd = static_cast<std::uint64_t>(mapping.get())};
  if (syscall(SYS_mount_setattr, view.get(), "", AT_EMPTY_PATH, &change, sizeof change) != 0)
    return fail_errno("the home's file system cannot map its owner to the job");
  return view;
}

Result<Fd> overlay_layer(const PreparedMount& layer, int changes, int empty_folder) {
  const Fd lower = TRY(make_folders_beneath(changes, "lower", 0755));
  const Fd upper = TRY(make_folders_beneath(changes, "upper", 0755));
  const Fd work = TRY(make_folders_beneath(changes, "work", 0755));
  // Each part must be attached somewhere while the overlay is made, and not afterwards.
  TRY(attach_mount(changes, empty_folder));
  if (layer.is_detached) TRY(attach_mount(layer.source.get(), lower.get()));
  auto overlay =
      new_mount("overlay",
                {{"lowerdir", descriptor_path((layer.source ? layer.source : lower).get())},
                 {"upperdir", descriptor_path(upper.get())},
                 {"workdir", descriptor_path(work.get())},
                 {"userxattr", ""}},
                {.writable = true, .executable = layer.mount.executable});
  if (umount2(descriptor_path(changes).c_str(), MNT_DETACH) != 0)
    return fail_errno("cannot detach the parts of an overlay");
  return overlay;
}

}  // namespace policyc::sandbox
