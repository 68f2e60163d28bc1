#include "runtime/sandbox/mount_sources.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/support/path.h"

namespace policyc {
namespace {

constexpr std::array<std::string_view, 10> system_trees{
    "/usr",   "/bin",    "/sbin",      "/lib",           "/lib32",
    "/lib64", "/libx32", "/nix/store", "/etc/ssl/certs", "/etc/alternatives"};

bool is_in_system_tree(std::string_view path) {
  return std::ranges::any_of(system_trees, [path](auto tree) { return is_within(path, tree); });
}

bool has_source(const Mount& mount) {
  return mount.kind == MountKind::image || mount.kind == MountKind::host ||
         mount.kind == MountKind::device;
}

Result<> check_exposure(const MountTable& table, const Mount& mount, const std::string& source,
                        const std::string& private_path) {
  const auto place_in_job = [&] {
    return normalise_path(mount.path + "/" + private_path.substr(source.size()));
  };
  if (is_within(source, private_path) ||
      (is_within(private_path, source) && !is_hidden(table, place_in_job()))) {
    return fail("it would expose {}, which is private to the runtime", private_path);
  }
  return {};
}

Result<> check_kind(const Mount& mount, mode_t mode) {
  if (mount.kind == MountKind::device) {
    if (!S_ISCHR(mode) && !S_ISBLK(mode)) return fail("it is not a device");
  } else if (!S_ISDIR(mode) && !S_ISREG(mode)) {
    return fail("it is a socket, FIFO or device, not a file or folder");
  }
  return {};
}

// Where the sources of a table lie.
struct Origins {
  const std::vector<std::string>& private_paths;
  Fd image{};  // closed if the job runs on the host's files

  [[nodiscard]] bool is_in_image(const Mount& mount) const {
    return image && mount.kind == MountKind::image;
  }
  // An image's links are followed as if it were the root, so none leads to the host.
  [[nodiscard]] Result<Fd> open(const Mount& mount, const std::string& path, int flags) const {
    if (!is_in_image(mount)) return open_file(path, flags);
    return open_resolving(image.get(), path, flags, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
  }
  [[nodiscard]] Result<std::string> link_target(const Mount& mount) const {
    const Fd folder = TRY(open(mount, parent_path(mount.source), O_PATH));
    return read_link(folder.get(), base_name(mount.source));
  }
};

// Returns the source's path without links.
Result<std::string> open_on_host(PreparedMount& prepared) {
  const Mount& mount = prepared.mount;
  std::string real = mount.source;
  auto opened = open_resolving(AT_FDCWD, real, O_PATH, 0, RESOLVE_NO_SYMLINKS);
  if (!opened && opened.error().system_code == ELOOP) {
    // Reviewers judged the path as written, so a link may lead only to what is public anyway.
    real = TRY(real_path(mount.source));
    if (!is_in_system_tree(real)) {
      return fail("a symbolic link leads to {}; name that path in the policy", real);
    }
    opened = open_resolving(AT_FDCWD, real, O_PATH, 0, RESOLVE_NO_SYMLINKS);
  }
  prepared.source = TRY(std::move(opened));
  return real;
}

// Each check is made on the open descriptor, so the source cannot be swapped afterwards.
Result<> open_source(PreparedMount& prepared, const MountTable& table, const Origins& origins) {
  const Mount& mount = prepared.mount;
  if (origins.is_in_image(mount)) {
    prepared.source = TRY(within("in the image", origins.open(mount, mount.source, O_PATH)));
    prepared.is_system_tree = true;
  } else {
    const std::string real = TRY(open_on_host(prepared));
    for (const auto& path : origins.private_paths) TRY(check_exposure(table, mount, real, path));
    prepared.is_system_tree = is_in_system_tree(real);
  }

  struct stat status{};
  if (fstat(prepared.source.get(), &status) != 0) return fail_errno("cannot examine it");
  TRY(check_kind(mount, status.st_mode));
  prepared.is_folder = S_ISDIR(status.st_mode);
  prepared.is_covered = std::ranges::any_of(table, [&](const Mount& other) {
    return other.kind == MountKind::hidden && other.path == mount.path;
  });
  return {};
}

// With /etc mounted, /etc/localtime is already there, as a link that nothing can be mounted on.
bool is_link_in_mounted_tree(const Mount& mount, const MountTable& table, const Origins& origins) {
  const auto is_in_place = [](const Mount& it) {
    return (it.kind == MountKind::image || it.kind == MountKind::host) && it.source == it.path;
  };
  const std::string folder = parent_path(mount.path);
  const auto shows_it = [&](const Mount& tree) {
    return is_in_place(tree) && is_within(folder, tree.path) &&
           origins.is_in_image(tree) == origins.is_in_image(mount);
  };
  return is_in_place(mount) && folder != "/" && std::ranges::any_of(table, shows_it) &&
         origins.link_target(mount);
}

// The job's root is always the runtime's own, because it must hold /code, /in and /out.
Result<MountTable> entries_of_root(const Mount& root, const MountTable& table,
                                   const Origins& origins) {
  const Fd folder = TRY(origins.open(root, root.source, O_RDONLY | O_DIRECTORY));
  MountTable entries;
  for (const std::string& name : TRY(list_folder(folder.get()))) {
    Mount entry = root;
    entry.path = "/" + name;
    entry.source = join_path(root.source, name);
    const auto replaces = [&](const Mount& other) {
      return other.path == entry.path && other.kind != MountKind::hidden;
    };
    if (name == "in" || name == "dev" || std::ranges::any_of(table, replaces)) continue;
    if (auto target = read_link(folder.get(), name)) {
      entry.kind = MountKind::link;
      entry.source = std::move(*target);
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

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

Result<std::vector<PreparedMount>> open_mount_sources(const MountTable& table,
                                                      const std::vector<std::string>& private_paths,
                                                      const std::string& image_root) {
  Origins origins{private_paths};
  if (!image_root.empty()) origins.image = TRY(open_file(image_root, O_PATH | O_DIRECTORY));
  std::vector<PreparedMount> mounts;
  for (std::size_t index = 0; index < table.size(); ++index) {
    const Mount& written = table[index];
    const bool is_root = written.path == "/" && has_source(written);
    for (Mount& mount :
         is_root ? TRY(entries_of_root(written, table, origins)) : MountTable{written}) {
      PreparedMount prepared{std::move(mount), index};
      auto opened = has_source(prepared.mount) ? open_source(prepared, table, origins) : Result<>();
      const int code = opened ? 0 : opened.error().system_code;
      if (written.optional && (code == ENOENT || code == ENOTDIR)) continue;
      if (!opened) return Failure(within(cannot_mount(prepared.mount), std::move(opened)).error());
      if (!is_link_in_mounted_tree(prepared.mount, table, origins))
        mounts.push_back(std::move(prepared));
    }
  }
  return mounts;
}

}  // namespace policyc
