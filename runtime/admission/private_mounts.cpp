#include "runtime/admission/private_mounts.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "runtime/sandbox/mount_sources.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::admission {
namespace {

constexpr std::size_t folder_entry_limit = 50'000;  // at each start
constexpr std::size_t system_entry_limit = 5'000'000;

void add_sources(const Bundle& bundle, std::set<std::string>& sources) {
  for (const Mount& mount : bundle.mounts) {
    if (!shows_host_files(bundle, mount)) continue;
    if (auto real = real_path(mount.source)) sources.insert(std::move(*real));
  }
  for (const Verifier& verifier : bundle.verifiers) add_sources(verifier.bundle, sources);
}

class LinkSearch {
 public:
  LinkSearch(std::string home, const PrivateFiles& files)
      : home_(std::move(home)), files_(files), mounts_(files.mounts()) {
    for (const HostMount& mount : mounts_.all()) mount_points_.insert(mount.point);
  }

  Result<std::vector<std::string>> run(const std::set<std::string>& sources) && {
    std::set<std::string> roots = sources;
    for (const std::string& point : mount_points_) {
      if (std::ranges::any_of(sources, [&](const auto& it) { return is_within(point, it); }))
        roots.insert(point);
    }
    // Each root is searched on its own, so none is searched twice.
    mount_points_.insert(roots.begin(), roots.end());
    std::size_t budget = folder_entry_limit;
    for (const std::string& root : roots)
      TRY(sandbox::is_in_system_tree(root) ? search_once(root) : search(root, budget));
    return std::move(found_);
  }

 private:
  // A hard link stays within its file system.
  [[nodiscard]] const std::string* file_linkable_in(const std::string& root) const {
    const HostMount* theirs = mounts_.holding(root);
    for (const auto& [identity, file] : files_.linked_files()) {
      const HostMount* own = mounts_.holding(file.path);
      if (own == nullptr || theirs == nullptr || own->device == theirs->device) return &file.path;
    }
    return nullptr;
  }

  Result<> search(const std::string& root, std::size_t& budget) {
    const std::string* linked = file_linkable_in(root);
    const auto note = [&](const std::string& path, const struct stat& status) {
      if (files_.linked_files().contains(identity_of(status))) found_.push_back(path);
    };
    if (linked == nullptr || visit_files(root, mount_points_, budget, note)) return {};
    return fail(
        "cannot mount {}: it is too large to search for hard links to {}, which is private to the "
        "runtime; replace that file by a copy of itself, so that it has one name",
        root, *linked);
  }

  // Only the administrator makes names in a system tree, and /usr takes seconds to search. So a
  // search that found nothing holds until a private file gains, loses or changes a name.
  Result<> search_once(const std::string& root) {
    if (file_linkable_in(root) == nullptr) return {};
    std::string state = root;
    for (const auto& [identity, file] : files_.linked_files())
      state += fmt::format("\n{} {} {} {}.{}", identity.device, identity.inode, file.names,
                           file.changed.tv_sec, file.changed.tv_nsec);
    const std::string memory = home_ + "/searched/" + digest_of(root).hex();
    if (read_file(memory, mebibytes(1)).value_or("") == state) return {};
    const std::size_t before = found_.size();
    std::size_t budget = system_entry_limit;
    TRY(search(root, budget));
    if (found_.size() == before && make_folders(parent_path(memory), 0700))
      std::ignore = replace_file(memory, state, 0600);
    return {};
  }

  std::string home_;
  const PrivateFiles& files_;
  const HostMounts& mounts_;
  std::set<std::string> mount_points_;
  std::vector<std::string> found_;
};

}  // namespace

bool shows_host_files(const Bundle& bundle, const Mount& mount) {
  return mount.kind == MountKind::host ||
         (mount.kind == MountKind::image && bundle.image != ImageKind::pinned);
}

Result<std::vector<std::string>> paths_to_keep_out(const std::string& home,
                                                   const PrivateFiles& files,
                                                   const Bundle& bundle) {
  std::vector<std::string> paths = files.paths();
  if (files.linked_files().empty()) return paths;
  std::set<std::string> sources;
  add_sources(bundle, sources);
  for (std::string& link : TRY(LinkSearch(home, files).run(sources)))
    paths.push_back(std::move(link));
  return paths;
}

}  // namespace policyc::admission
