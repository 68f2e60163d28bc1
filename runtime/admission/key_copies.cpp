#include "runtime/admission/key_copies.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <memory>

#include "runtime/admission/private_mounts.h"
#include "runtime/sandbox/mount_sources.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::admission {
namespace {

// For each mount. Listing a name is much cheaper than learning a size or opening something.
constexpr std::size_t folder_limit = 1000;
constexpr std::size_t listed_limit = 10'000;
constexpr std::size_t measured_limit = 2000;
constexpr std::size_t named_limit = 2000;
// So that one folder of data cannot use up the search.
constexpr std::size_t listed_in_folder_limit = listed_limit / 4;
constexpr std::size_t measured_in_folder_limit = measured_limit / 4;

bool is_the_kernels(const std::string& path) {
  return is_within(path, "/proc") || is_within(path, "/sys") || is_within(path, "/dev");
}

bool is_private_copy(PrivateFiles& files, const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const auto content = read_file(path, examined_size_limit);
  return content && !files.check_content(*content);
}

// Finds the files that are worth reading. A folder shares its claim on the search among the folders
// in it, so crowded trees such as `node_modules` come last.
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
    if (is_the_kernels(folder)) return {};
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

void hide_key_copies(PrivateFiles& files, Bundle& bundle, std::vector<std::string>& refused_paths) {
  MountTable hides;
  for (const Mount& mount : bundle.mounts) {
    if (!shows_host_files(bundle, mount) || sandbox::is_in_system_tree(mount.source)) continue;
    const auto source = real_path(mount.source);
    if (!source || !is_as_compiled(mount.source, *source) || is_the_kernels(*source)) continue;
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
