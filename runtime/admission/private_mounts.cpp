#include "runtime/admission/private_mounts.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/rules/mounts/host_trees.h"

namespace policyc::admission {
namespace {

// The bounds of the search for hard links.
constexpr std::size_t folder_entry_limit = 50'000;  // at each start
constexpr std::size_t system_entry_limit = 5'000'000;

bool shows_host_files(const Bundle& bundle, const Mount& mount) {
  return mount.kind == MountKind::host ||
         (mount.kind == MountKind::image && bundle.image != ImageKind::pinned);
}

void add_sources(const Bundle& bundle, std::set<std::string>& sources) {
  for (const Mount& mount : bundle.mounts) {
    if (!shows_host_files(bundle, mount)) continue;
    if (auto real = real_path(mount.source)) sources.insert(std::move(*real));
  }
  for (const Verifier& verifier : bundle.verifiers) add_sources(verifier.bundle, sources);
}

// Finds the other names of the private files that have several.
class LinkSearch {
 public:
  LinkSearch(const Home& home, const PrivateFiles& files)
      : home_(home), files_(files), mounts_(files.mounts()) {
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
      TRY(is_in_system_tree(root) ? search_once(root) : search(root, budget));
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
    const std::string memory = home_.link_search(root);
    if (read_file(memory, mebibytes(1)).value_or("") == state) return {};
    const std::size_t before = found_.size();
    std::size_t budget = system_entry_limit;
    TRY(search(root, budget));
    if (found_.size() == before && make_folders(parent_path(memory), 0700))
      std::ignore = replace_file(memory, state, 0600);
    return {};
  }

  const Home& home_;
  const PrivateFiles& files_;
  const HostMounts& mounts_;
  std::set<std::string> mount_points_;
  std::vector<std::string> found_;
};

// The bounds of the search for copies, for each mount. Listing a name is much cheaper than learning
// a size or opening something.
constexpr std::size_t folder_limit = 1000;
constexpr std::size_t listed_limit = 10'000;
constexpr std::size_t measured_limit = 2000;
constexpr std::size_t named_limit = 2000;
// So that one folder of data cannot use up the search.
constexpr std::size_t listed_in_folder_limit = listed_limit / 4;
constexpr std::size_t measured_in_folder_limit = measured_limit / 4;

bool is_private_copy(PrivateFiles& files, const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const auto content = read_file(path, examined_size_limit);
  return content && !files.check_content(*content);
}

// Finds the files that are worth reading. A folder shares its claim on the search among the folders
// in it, so crowded trees such as `node_modules` come last. `walk_tree` would not do: it goes
// depth first, and examines every entry.
class CandidateSearch {
 public:
  explicit CandidateSearch(PrivateFiles& files) : files_(files) {}

  std::vector<std::string> run(const std::string& top) && {
    std::multimap<double, std::string, std::greater<>> pending{{1, top}};
    for (std::size_t opened = 0;
         opened < folder_limit && listed_ < listed_limit && !pending.empty(); ++opened) {
      const auto next = pending.extract(pending.begin());
      const std::vector<std::string> inner = search_folder(next.mapped());
      for (const std::string& folder : inner)
        pending.emplace(next.key() / static_cast<double>(inner.size() + 1), folder);
    }
    return std::move(found_);
  }

 private:
  // Returns the folders in it.
  std::vector<std::string> search_folder(const std::string& folder) {
    if (is_in_kernel_tree(folder)) return {};
    std::vector<std::string> inner;
    const std::size_t last_listed = std::min(listed_limit, listed_ + listed_in_folder_limit);
    const std::size_t last_measured =
        std::min(measured_limit, measured_ + measured_in_folder_limit);
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    for (; listing && listed_ < last_listed; ++listed_) {
      const dirent* entry = readdir(listing.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (entry->d_type == DT_DIR) inner.push_back(join_path(folder, name));
      if (entry->d_type != DT_REG && entry->d_type != DT_UNKNOWN) continue;
      if (has_key_name(name) ||
          (measured_ < last_measured && has_private_size(dirfd(listing.get()), entry->d_name))) {
        found_.push_back(join_path(folder, name));
      }
    }
    return inner;
  }

  bool has_key_name(std::string_view name) {
    return (name.contains(".key") || name.contains(".pem")) && ++named_ <= named_limit;
  }

  bool has_private_size(int folder, const char* name) {
    ++measured_;
    struct stat status{};
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           files_.is_size_of_copy(static_cast<std::uint64_t>(status.st_size));
  }

  PrivateFiles& files_;
  std::size_t listed_ = 0;
  std::size_t measured_ = 0;
  std::size_t named_ = 0;
  std::vector<std::string> found_;
};

// False if a `hide` or another mount is in front of it there.
bool is_shown_by(const MountTable& table, const Mount& mount, const std::string& place) {
  return std::ranges::none_of(table, [&](const Mount& other) {
    return is_within(place, other.path) &&
           (other.kind == MountKind::hidden || other.path.size() > mount.path.size());
  });
}

}  // namespace

Result<std::vector<std::string>> paths_to_keep_out(const Home& home, const PrivateFiles& files,
                                                   const Bundle& bundle) {
  std::vector<std::string> paths = files.paths();
  if (files.linked_files().empty()) return paths;
  std::set<std::string> sources;
  add_sources(bundle, sources);
  for (std::string& link : TRY(LinkSearch(home, files).run(sources)))
    paths.push_back(std::move(link));
  return paths;
}

void hide_key_copies(PrivateFiles& files, Bundle& bundle, std::vector<std::string>& refused_paths) {
  MountTable hides;
  for (const Mount& mount : bundle.mounts) {
    if (!shows_host_files(bundle, mount) || is_in_system_tree(mount.source)) continue;
    const auto source = real_path(mount.source);
    if (!source || !is_as_compiled(mount.source, *source) || is_in_kernel_tree(*source)) continue;
    if (is_private_copy(files, *source)) refused_paths.push_back(*source);
    for (const std::string& path : CandidateSearch(files).run(*source)) {
      const std::string place = rebased_path(path, *source, mount.path);
      const auto covers = [&](const std::string& refused) { return is_within(path, refused); };
      if (std::ranges::none_of(refused_paths, covers) && is_shown_by(bundle.mounts, mount, place) &&
          is_private_copy(files, path)) {
        hides.push_back({.kind = MountKind::hidden,
                         .path = place,
                         .optional = true,
                         .rule = "it holds a private key or a secret of this host"});
      }
    }
  }
  bundle.mounts.insert(bundle.mounts.end(), hides.begin(), hides.end());
  for (Verifier& verifier : bundle.verifiers)
    hide_key_copies(files, verifier.bundle, refused_paths);
}

}  // namespace policyc::admission
