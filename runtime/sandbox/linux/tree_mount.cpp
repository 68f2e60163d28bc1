// A mask is the top of an overlay, whose bottom is the source. The kernel makes no overlay of a
// folder that has a mount beneath it, so such a folder is rebuilt instead: a new one takes its
// place, and each of its entries is mounted there in the same way.
//
// With `execute "/usr"`, `hide "/usr/local/key"` and /usr/local on a disk of its own, /usr is
// rebuilt, /usr/local is an overlay, and /usr/bin and the rest are plain mounts.
#include "runtime/sandbox/linux/tree_mount.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ranges>

#include "runtime/base/path.h"
#include "runtime/sandbox/linux/mount_calls.h"

namespace policyc::sandbox {
namespace {

using Kind = Cover::Kind;

Result<> make_entry(int folder, const std::string& name, const Cover& cover) {
  const auto make = [&] {
    switch (cover.kind) {
      case Kind::passage:
      case Kind::empty_folder:
        return mkdirat(folder, name.c_str(), 0755);
      case Kind::empty_file:
        return mknodat(folder, name.c_str(), S_IFREG | 0644, 0);
      case Kind::link:
        return symlinkat(cover.link_target.c_str(), folder, name.c_str());
      case Kind::nothing:
        // To an overlay, the device 0:0 means that the layers beneath it have no such file.
        return mknodat(folder, name.c_str(), S_IFCHR, 0);
    }
    return -1;
  };
  if (make() != 0) return fail_errno("cannot cover {}", name);
  return {};
}

// It has a mount beneath it, which the kernel will not let us leave behind, and few entries.
bool is_worth_rebuilding(int source) {
  constexpr std::size_t most_entries = 64;
  const auto alone = bind_mount(source, {}, false);
  if (alone || alone.error().system_code != EINVAL) return false;
  const auto listed = open_at(source, ".", O_RDONLY | O_DIRECTORY);
  const auto names = listed ? list_folder(listed->get()) : Failure(listed.error());
  return names && names->size() <= most_entries;
}

class TreeMounter {
 public:
  TreeMounter(const PreparedMount& tree, const TreeSite& site)
      : tree_(tree), site_(site), access_{.executable = tree.mount.executable} {}

  Result<> mount(int source, const std::string& path, bool is_folder) const {
    if (covers_beneath(path).empty()) return mount_whole(source, path, is_folder);
    if (const auto overlay = masked_overlay(source, path))
      return site_.place(overlay->get(), path, true);
    return rebuild(source, path);
  }

 private:
  // Parents first. "0" is the character after "/".
  [[nodiscard]] std::ranges::subrange<Mask::const_iterator> covers_beneath(
      const std::string& path) const {
    return {tree_.mask.lower_bound(path + "/"), tree_.mask.lower_bound(path + "0")};
  }

  Result<> mount_whole(int source, const std::string& path, bool is_folder) const {
    // A socket or FIFO seen through a read-only bind mount still reaches the host. Seen through an
    // overlay it is another inode, which nobody listens on.
    // An overlay slows each start down, so a system tree does without where sockets are guarded
    // anyway.
    const bool may_bind = tree_.is_in_image || (tree_.is_system_tree && site_.guards_sockets);
    if (is_folder && !may_bind) {
      const std::string layers =
          descriptor_path(source) + ":" + descriptor_path(site_.empty_folder);
      const auto overlay = new_mount("overlay", {{"lowerdir", layers}}, access_);
      if (overlay) return site_.place(overlay->get(), path, true);
      if (tree_.is_system_tree)
        return is_worth_rebuilding(source) ? rebuild(source, path) : bind(source, path, true);
      TRY(site_.protections.do_without(
          {"overlay",
           overlay.error().message + ", as happens when the folder has another mount beneath it",
           "mount folders that have none, or hide this one",
           fmt::format("{} is bound read-only, so sockets and FIFOs beneath it reach the host",
                       source_at(tree_.mount, path))}));
    }
    return bind(source, path, is_folder);
  }

  Result<> bind(int source, const std::string& path, bool is_folder) const {
    return site_.place(TRY(bind_mount(source, access_, true)).get(), path, is_folder);
  }

  // An overlay merges folders of one name, down to the first layer that has a file there. So a
  // second layer, with a file under each empty folder, keeps the source's entries out of it.
  Result<Fd> masked_overlay(int source, const std::string& path) const {
    const Fd layers = TRY(new_mount("tmpfs", {{"mode", "755"}}, {.writable = true}));
    const Fd top = TRY(make_folders_beneath(layers.get(), "top", 0755));
    const Fd stops = TRY(make_folders_beneath(layers.get(), "stops", 0755));
    for (const auto& [place, cover] : covers_beneath(path)) {
      const std::string name = place.substr(path.size() + 1);
      const auto parent = tree_.mask.find(parent_path(place));
      const bool is_merged = parent == tree_.mask.end() || parent->second.kind == Kind::passage;
      TRY(make_entry(top.get(), name, cover));
      if (cover.kind == Kind::passage) TRY(make_entry(stops.get(), name, cover));
      if (cover.kind == Kind::empty_folder && is_merged)
        TRY(make_entry(stops.get(), name, {Kind::empty_file}));
    }
    // A layer must be attached somewhere while the overlay is made, and not afterwards.
    TRY(attach_mount(layers.get(), site_.empty_folder));
    auto overlay = new_mount(
        "overlay",
        {{"lowerdir", fmt::format("{}:{}:{}", descriptor_path(top.get()),
                                  descriptor_path(stops.get()), descriptor_path(source))}},
        access_);
    if (umount2(descriptor_path(layers.get()).c_str(), MNT_DETACH) != 0)
      broken_invariant("a mask's layers cannot be detached");
    return overlay;
  }

  Result<> rebuild(int source, const std::string& path) const {
    const Fd listed = TRY(open_at(source, ".", O_RDONLY | O_DIRECTORY));
    const Fd folder = TRY(new_mount("tmpfs", {{"mode", "755"}},
                                    {.writable = true, .executable = access_.executable}));
    for (const auto& [place, cover] : covers_beneath(path)) {
      if (cover.kind != Kind::nothing)
        TRY(make_entry(folder.get(), place.substr(path.size() + 1), cover));
    }
    TRY(site_.place(folder.get(), path, true));
    for (const std::string& name : TRY(list_folder(listed.get()))) {
      const auto cover = tree_.mask.find(join_path(path, name));
      if (cover == tree_.mask.end() || cover->second.kind == Kind::passage)
        TRY(within(name, add_entry(source, folder.get(), path, name)));
    }
    return restrict_mount(folder.get(), access_, false);
  }

  // Sockets, FIFOs and devices are left out, since a job can use none in a tree.
  Result<> add_entry(int source, int folder, const std::string& path,
                     const std::string& name) const {
    const auto entry = open_at(source, name, O_PATH | O_NOFOLLOW);
    if (!entry) return entry.error().system_code == ENOENT ? Result<>() : Failure(entry.error());
    struct stat status{};
    if (fstat(entry->get(), &status) != 0) return fail_errno("cannot examine it");
    if (S_ISLNK(status.st_mode))
      return make_entry(folder, name, {Kind::link, TRY(read_link(entry->get(), ""))});
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) return {};
    return mount(entry->get(), join_path(path, name), S_ISDIR(status.st_mode));
  }

  const PreparedMount& tree_;
  const TreeSite& site_;
  MountAccess access_;
};

}  // namespace

Result<> mount_tree(const PreparedMount& tree, const TreeSite& site) {
  return TreeMounter(tree, site).mount(tree.source.get(), tree.mount.path, tree.is_folder);
}

}  // namespace policyc::sandbox
