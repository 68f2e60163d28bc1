#include "runtime/sandbox/linux/tree_mask.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "runtime/base/path.h"

namespace policyc::sandbox {
namespace {

using Kind = Cover::Kind;

// The type of what the tree's source has at a path of the job, or 0 if it has nothing there.
Result<mode_t> type_at(const PreparedMount& tree, const std::string& path) {
  const std::string inner = path.substr(tree.mount.path.size() + 1);
  struct stat status{};
  if (fstatat(tree.source.get(), inner.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
    return status.st_mode & S_IFMT;
  if (errno == ENOENT) return 0;
  return fail_errno("cannot examine {}", path);
}

Result<> hide_missing(const Mount& hide) {
  errno = ENOENT;
  if (!hide.optional) return fail_errno("{}", hide.path);
  return {};
}

// The folders between a tree and a path in it, outermost first.
std::vector<std::string> folders_between(const PreparedMount& tree, const std::string& path) {
  std::vector<std::string> folders;
  for (std::size_t end = path.find('/', tree.mount.path.size() + 1); end != std::string::npos;
       end = path.find('/', end + 1)) {
    folders.push_back(path.substr(0, end));
  }
  return folders;
}

// What is missing now stays missing, so that a file which the host makes later is hidden too.
Result<> add_hide(PreparedMount& tree, const Mount& hide) {
  for (const std::string& folder : folders_between(tree, hide.path)) {
    const mode_t type = TRY(type_at(tree, folder));
    // It is one of `usual_links`, and the file is hidden under its real name.
    if (type == S_IFLNK) return {};
    if (type != 0 && type != S_IFDIR) return fail("{} is not a folder", folder);
    tree.mask.try_emplace(folder, type == 0 ? Kind::nothing : Kind::passage);
    if (type == 0) return hide_missing(hide);
  }
  const mode_t type = TRY(type_at(tree, hide.path));
  const Kind kind = type == S_IFDIR ? Kind::empty_folder : Kind::empty_file;
  tree.mask[hide.path] = {type == 0 ? Kind::nothing : kind};
  return type == 0 ? hide_missing(hide) : Result<>();
}

// No link is followed: one inside a mounted tree could move a mount away from its reviewed place.
Result<> add_place(PreparedMount& tree, const PreparedMount& inner) {
  const Mount& mount = inner.mount;
  for (const std::string& folder : folders_between(tree, mount.path)) {
    const mode_t type = TRY(type_at(tree, folder));
    if (type == S_IFLNK)
      return fail("{} is a symbolic link; name the place that it leads to", folder);
    if (type != 0 && type != S_IFDIR) return fail("{} is not a folder", folder);
    tree.mask[folder] = {type == 0 ? Kind::empty_folder : Kind::passage};
  }
  const bool is_folder = inner.is_folder && mount.kind != MountKind::generated;
  tree.mask[mount.path] = mount.kind == MountKind::link
                              ? Cover{Kind::link, mount.source}
                              : Cover{is_folder ? Kind::empty_folder : Kind::empty_file};
  return {};
}

// Were the inner mount to come loose, would the tree show the same files with no more access?
bool only_repeats(const PreparedMount& inner, const PreparedMount& tree) {
  return is_tree(inner.mount) && inner.mask.empty() && inner.is_in_image == tree.is_in_image &&
         inner.real_source == rebased_path(inner.mount.path, tree.mount.path, tree.real_source) &&
         (inner.mount.executable || !tree.mount.executable);
}

}  // namespace

Result<> add_masks(PreparedMounts& mounts) {
  const std::vector<std::size_t> holders = holders_of(mounts);
  // Children first, so that a tree's own mask is known when its holder's is made.
  for (std::size_t index = mounts.size(); index-- > 0;) {
    PreparedMount& inner = mounts[index];
    PreparedMount& tree = mounts[holders[index]];
    const Mount& mount = inner.mount;
    // The runtime fills a supplied folder on its own root.
    if (!is_tree(tree.mount) || tree.mount.path == mount.path || tree.is_covered ||
        mount.kind == MountKind::supplied || only_repeats(inner, tree)) {
      continue;
    }
    const bool is_hide = mount.kind == MountKind::hidden;
    TRY(within(cannot_mount(mount), is_hide ? add_hide(tree, mount) : add_place(tree, inner)));
    inner.is_in_mask = is_hide || mount.kind == MountKind::link;
  }
  return {};
}

}  // namespace policyc::sandbox
