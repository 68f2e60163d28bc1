// A path is followed one name at a time, as the kernel does it, and each step asks the mount table
// where that name comes from. So a link's target is always read as a path of the job, never of the
// host: if /usr/bin/awk leads to /etc/alternatives/awk and that is not mounted, it leads nowhere.
#include "runtime/request/job_view.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/links.h"
#include "runtime/base/path.h"

namespace policyc {
namespace {

struct Step {
  enum class Kind : std::uint8_t { missing, folder, link, regular, other };
  Kind kind = Kind::missing;
  std::string link_target{};
  ViewedFile file{};
};

// As mounting it will resolve it.
Result<std::string> real_source(const Mount& mount, const std::string& image_root) {
  return real_path_in(mount.kind == MountKind::image ? image_root : "", mount.source);
}

bool is_present(const Mount& mount, const std::string& image_root) {
  return !mount.optional || mount.kind == MountKind::hidden ||
         real_source(mount, image_root).has_value();
}

const Mount* mount_holding(const std::string& path, const MountTable& mounts,
                           const std::string& image_root) {
  const Mount* deepest = nullptr;
  for (const Mount& mount : mounts) {
    if (is_within(path, mount.path) && is_present(mount, image_root)) deepest = &mount;
  }
  return deepest;
}

bool has_mount_beneath(const std::string& path, const MountTable& mounts) {
  return std::ranges::any_of(mounts, [&](const Mount& mount) {
    return mount.path != path && is_within(mount.path, path);
  });
}

Result<Step> step_on_host(const Mount& mount, std::string host_path, const std::string& inner) {
  if (!inner.empty()) host_path = join_path(host_path, inner);
  struct stat status{};
  if (lstat(host_path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return Step{};
    return fail_errno("cannot read {}", host_path);
  }
  if (S_ISDIR(status.st_mode)) return Step{Step::Kind::folder};
  if (S_ISLNK(status.st_mode)) return Step{Step::Kind::link, TRY(read_link(AT_FDCWD, host_path))};
  if (!S_ISREG(status.st_mode)) return Step{Step::Kind::other};
  const bool has_execute_bit = (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0;
  return Step{
      .kind = Step::Kind::regular,
      .file = {.mount = &mount, .has_execute_bit = has_execute_bit, .host_path = host_path}};
}

Step step_in_list(const Mount& mount, const FileList& files, const std::string& inner) {
  if (inner.empty()) return {Step::Kind::folder};
  const ListedFile* named = find_listed(files, inner);
  if (named == nullptr)
    return {lists_anything_beneath(files, inner) ? Step::Kind::folder : Step::Kind::missing};
  if (named->is_folder) return {Step::Kind::folder};
  if (named->link_target) return {Step::Kind::link, *named->link_target};
  return {.kind = Step::Kind::regular,
          .file = {.mount = &mount, .has_execute_bit = named->executable, .digest = named->digest}};
}

Result<Step> step_to(const std::string& path, const MountTable& mounts, const Request& request,
                     const StoredRoots& roots) {
  if (has_mount_beneath(path, mounts)) return Step{Step::Kind::folder};
  const Mount* mount = mount_holding(path, mounts, roots.image);
  if (mount == nullptr) return fail("{} is not mounted", path);
  std::string inner = path.substr(mount->path.size());
  if (inner.starts_with('/')) inner.erase(0, 1);
  switch (mount->kind) {
    case MountKind::image:
    case MountKind::host:
      return step_on_host(*mount, TRY(within(mount->rule, real_source(*mount, roots.image))),
                          inner);
    case MountKind::layer: {
      const auto root = roots.layers.find(mount->source);
      return root == roots.layers.end() ? Step{} : step_on_host(*mount, root->second, inner);
    }
    case MountKind::code:
      return step_in_list(*mount, request.code, inner);
    case MountKind::input: {
      const auto input = request.inputs.find(mount->source);
      return input == request.inputs.end() ? Step{} : step_in_list(*mount, input->second, inner);
    }
    case MountKind::link:
      return Step{Step::Kind::link, mount->source};
    case MountKind::hidden:
      return fail("{} is hidden ({})", path, mount->rule);
    case MountKind::scratch:
    case MountKind::output:
    case MountKind::proc:
    case MountKind::terminals:
    case MountKind::supplied:
      return Step{inner.empty() ? Step::Kind::folder : Step::Kind::missing};
    case MountKind::device:
    case MountKind::generated:
      return Step{Step::Kind::other};
  }
  broken_invariant("unknown kind of mount");
}

}  // namespace

Result<std::string> real_path_in(const std::string& image_root, const std::string& path) {
  if (image_root.empty()) return real_path(path);
  const Fd root = TRY(open_file(image_root, O_PATH | O_DIRECTORY));
  const Fd found =
      TRY(within("in the image", open_resolving(root.get(), path, O_PATH, 0,
                                                RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS)));
  return read_link(AT_FDCWD, descriptor_path(found.get()));
}

Result<ViewedFile> view_file(const std::string& path, const MountTable& mounts,
                             const Request& request, const StoredRoots& roots) {
  std::optional<ViewedFile> found;
  std::optional<std::string> link;  // where the latest step was, if it met one
  const auto take_step = [&](const std::string& place,
                             bool is_last) -> Result<std::optional<std::string>> {
    link.reset();
    Step step = TRY(step_to(place, mounts, request, roots));
    if (step.kind == Step::Kind::missing) return fail("{} does not exist", place);
    if (step.kind == Step::Kind::folder) return std::nullopt;
    if (step.kind == Step::Kind::link) {
      link = place;
      return step.link_target;
    }
    if (!is_last) return fail("{} is not a folder", place);
    if (step.kind == Step::Kind::other) return fail("{} is not a regular file", place);
    found = std::move(step.file);
    return std::nullopt;
  };
  const Result<std::string> reached = follow_path(path, take_step);
  if (!reached) return link ? fail("{} is in a loop of links", *link) : Failure(reached.error());
  if (!found) return fail("{} is a folder", *reached);
  found->path = *reached;
  return std::move(*found);
}

}  // namespace policyc
