#include "runtime/sandbox/linux/mount_sources.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "runtime/base/links.h"
#include "runtime/base/parts.h"
#include "runtime/base/path.h"
#include "runtime/rules/mounts/host_trees.h"
#include "runtime/sandbox/linux/tree_mask.h"
#include "runtime/sandbox/linux/unseen_links.h"

namespace policyc::sandbox {
namespace {

Result<> check_exposure(const MountTable& table, const PreparedMount& prepared,
                        const std::string& private_path) {
  if (!find_in_job(table, prepared, private_path)) return {};
  return fail("it would expose {}, which is private to the runtime", private_path);
}

Result<> check_kind(const Mount& mount, mode_t mode) {
  if (mount.kind == MountKind::device) {
    if (!S_ISCHR(mode) && !S_ISBLK(mode)) return fail("it is not a device");
  } else if (!S_ISDIR(mode) && !S_ISREG(mode)) {
    return fail("it is a socket, FIFO or device, not a file or folder");
  }
  return {};
}

class SourceOpener {
 public:
  SourceOpener(const MountTable& table, const SourceRoots& roots,
               const std::vector<std::string>& private_paths)
      : table_(table), roots_(roots), private_paths_(private_paths) {}

  Result<> add(const Mount& mount, std::size_t index) {
    PreparedMount prepared{mount, index};
    auto added = has_source(mount) ? open(prepared) : Result<>();
    const int code = added ? 0 : added.error().system_code;
    if (mount.optional && (code == ENOENT || code == ENOTDIR)) return {};
    if (!added && is_standard_setting(mount)) return {};
    TRY(within(cannot_mount(mount), std::move(added)));
    if (mount.path == "/" && is_tree(mount)) return add_entries_of(prepared);
    return keep(std::move(prepared));
  }

  PreparedMounts mounts;

 private:
  [[nodiscard]] bool is_in_image(const Mount& mount) const {
    return roots_.image && mount.kind == MountKind::image;
  }

  // Each check is made on the open descriptor, so the source cannot be swapped afterwards.
  Result<> open(PreparedMount& prepared) const {
    const Mount& mount = prepared.mount;
    prepared.is_in_image = is_in_image(mount);
    const int root = roots_.of(prepared.is_in_image);
    prepared.real_source = TRY(follow_links(mount.source, root));
    auto opened = open_resolving(root, prepared.real_source, O_PATH, 0,
                                 RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    if (prepared.is_in_image) opened = within("in the image", std::move(opened));
    prepared.source = TRY(std::move(opened));
    prepared.is_system_tree = prepared.is_in_image || is_standard_setting(mount) ||
                              is_in_system_tree(prepared.real_source);
    if (!is_as_compiled(mount.source, prepared.real_source)) return keep_as_link(prepared, root);

    struct stat status{};
    if (fstat(prepared.source.get(), &status) != 0) return fail_errno("cannot examine it");
    prepared.is_folder = S_ISDIR(status.st_mode);
    return check_kind(mount, status.st_mode);
  }

  // Reviewers judged the path as written. A link in its own place gives the job nothing more, since
  // it is followed among the job's own files.
  Result<> keep_as_link(PreparedMount& prepared, int root) const {
    const Mount& mount = prepared.mount;
    const std::string folder = TRY(follow_links(parent_path(mount.source), root));
    if (mount.path != mount.source || !is_as_compiled(parent_path(mount.source), folder))
      return leads_elsewhere(prepared.real_source);
    // A profile's optional mounts are there for every distribution, and must stop no job.
    if (!mount.optional || !prepared.is_system_tree)
      prepared.link_destination = prepared.real_source;
    return become_link(prepared, join_path(folder, base_name(mount.source)));
  }

  Result<> become_link(PreparedMount& prepared, const std::string& link) const {
    prepared.mount.source = TRY(read_link(roots_.of(prepared.is_in_image), link.substr(1)));
    prepared.mount.kind = MountKind::link;
    prepared.real_source = link;
    prepared.source.reset();
    prepared.is_folder = false;
    return {};
  }

  // The job's root is always the runtime's own, because it must hold /code, /in and /out.
  Result<> add_entries_of(const PreparedMount& root) {
    const Fd folder = TRY(open_at(root.source.get(), ".", O_RDONLY | O_DIRECTORY));
    for (const std::string& name : TRY(list_folder(folder.get()))) {
      PreparedMount entry{root.mount, root.index};
      entry.mount.path = "/" + name;
      entry.mount.source = join_path(root.real_source, name);
      entry.is_in_image = root.is_in_image;
      const auto replaces = [&](const Mount& other) {
        return other.path == entry.mount.path && other.kind != MountKind::hidden;
      };
      if (std::ranges::count(own_root_folders, name) > 0 || std::ranges::any_of(table_, replaces))
        continue;
      if (become_link(entry, std::string(entry.mount.source))) {
        TRY(keep(std::move(entry)));
      } else {
        TRY(add(entry.mount, root.index));
      }
    }
    return {};
  }

  Result<> keep(PreparedMount prepared) {
    const Mount& mount = prepared.mount;
    if (has_source(mount) && !prepared.is_in_image) {
      for (const std::string& path : private_paths_)
        TRY(within(cannot_mount(mount), check_exposure(table_, prepared, path)));
    }
    prepared.is_covered =
        !prepared.real_source.empty() && std::ranges::any_of(table_, [&](const Mount& other) {
          return other.kind == MountKind::hidden && other.path == mount.path;
        });
    mounts.push_back(std::move(prepared));
    return {};
  }

  const MountTable& table_;
  const SourceRoots& roots_;
  const std::vector<std::string>& private_paths_;
};

}  // namespace

Result<PreparedMounts> open_mount_sources(const Bundle& bundle,
                                          const std::vector<std::string>& private_paths,
                                          const std::string& image_root) {
  SourceRoots roots{TRY(open_file("/", O_PATH | O_DIRECTORY))};
  if (!image_root.empty()) roots.image = TRY(open_file(image_root, O_PATH | O_DIRECTORY));
  SourceOpener opener(bundle.mounts, roots, private_paths);
  for (std::size_t index = 0; index < bundle.mounts.size(); ++index)
    TRY(opener.add(bundle.mounts[index], index));
  TRY(check_unseen_links(bundle, opener.mounts, roots));
  TRY(add_masks(opener.mounts));
  return std::move(opener.mounts);
}

// A folder's time moves with its entries, which a mount may have been rebuilt from.
Result<std::string> version_of_mount_sources(const Bundle& bundle,
                                             const std::vector<std::string>& private_paths,
                                             const std::string& image_root) {
  std::string version;
  for (const PreparedMount& prepared : TRY(open_mount_sources(bundle, private_paths, image_root))) {
    const Mount& mount = prepared.mount;
    if (prepared.real_source.empty()) continue;
    add_part(version, joined_parts({mount.path, mount.source, prepared.real_source}));
    // Programs change the owner and times of /dev/null as they please.
    if (prepared.source && mount.kind != MountKind::device)
      add_part(version, file_version(prepared.source.get(), ""));
    for (const auto& [path, cover] : prepared.mask)
      add_part(version, file_version(prepared.source.get(), path.substr(mount.path.size() + 1)));
  }
  return version;
}

}  // namespace policyc::sandbox
