#include "runtime/acceptance/export.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/evidence/receipts.h"

namespace policyc::acceptance {
namespace {

// A mount point cannot be renamed over, and the current folder or another user's should not be.
bool can_be_replaced(const std::string& folder) {
  struct statx status{};
  return statx(AT_FDCWD, folder.c_str(), 0, STATX_UID, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0 && status.stx_uid == geteuid() &&
         access(parent_path(folder).c_str(), W_OK) == 0 && real_path(".") != folder;
}

// The draft has the folder's mode, so it is no easier to read, and replaces it unnoticed.
Result<Fd> open_draft(const ExportPlace& place) {
  if (!path_exists(place.draft)) {
    struct stat status{};
    TRY(make_folders(place.folder, 0777));
    if (stat(place.folder.c_str(), &status) != 0 || mkdir(place.draft.c_str(), 0700) != 0 ||
        chmod(place.draft.c_str(), status.st_mode & ALLPERMS) != 0) {
      return fail_errno("cannot make the folder {}", place.draft);
    }
  }
  return open_file(place.draft, O_PATH | O_DIRECTORY | O_NOFOLLOW);
}

}  // namespace

Result<ExportPlace> choose_export_place(const std::optional<std::string>& out, const Home& home,
                                        const std::string& job_id, const std::string& attempt) {
  const std::string draft_name = ".policyrun-" + attempt;
  if (!out) return ExportPlace{home.outputs(job_id), home.outputs(draft_name)};

  TRY(make_folders(*out, 0777));
  const std::string folder = TRY(real_path(*out));
  if (!TRY(list_folder(folder)).empty())
    return fail("--out {} is not empty; name a new or empty folder", *out);
  if (access(folder.c_str(), W_OK) != 0) return fail_errno("cannot write to --out {}", *out);
  return ExportPlace{folder,
                     join_path(can_be_replaced(folder) ? parent_path(folder) : folder, draft_name)};
}

Result<Digest> add_to_draft(const ExportPlace& place, int source_folder,
                            const InspectedFile& file) {
  // The inspector read a job's bytes, so its report is checked too.
  if (!is_normal_relative(file.path)) return fail("the inspector passed the path {}", file.path);
  const Fd source = TRY(open_beneath(source_folder, file.path, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (fstat(source.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<std::uint64_t>(status.st_size) != file.size.bytes) {
    return fail("{} is not the file that was inspected", file.path);
  }
  const Fd folder =
      TRY(make_folders_beneath(TRY(open_draft(place)).get(), parent_path(file.path), 0755));
  const Fd copy = TRY(open_beneath(folder.get(), base_name(file.path), O_WRONLY | O_CREAT | O_EXCL,
                                   file.executable ? 0755 : 0644));
  return TRY(within(file.path, measure_file(source.get(), file.size, copy.get()))).digest;
}

Result<> publish_draft(const ExportPlace& place) {
  const auto failed = [&] {
    return fail_errno("cannot move the outputs from {} to {}", place.draft, place.folder);
  };
  if (parent_path(place.draft) != place.folder) {
    if (rename(place.draft.c_str(), place.folder.c_str()) != 0) return failed();
    return {};
  }
  for (const std::string& name : TRY(list_folder(place.draft))) {
    const std::string target = join_path(place.folder, name);
    errno = EEXIST;
    if (path_exists(target) || rename(join_path(place.draft, name).c_str(), target.c_str()) != 0)
      return failed();
  }
  return remove_tree(place.draft);
}

Result<> finish_publishing(const ExportPlace& place, const Receipt& receipt) {
  Receipt unmoved = receipt;
  if (parent_path(place.draft) == place.folder) {
    std::erase_if(unmoved.outputs, [&](const OutputRecord& output) {
      return !path_exists(join_path(place.draft, output.file.path)) &&
             path_exists(join_path(place.folder, output.file.path));
    });
  }
  return evidence::verify_outputs(unmoved, place.draft) ? publish_draft(place)
                                                        : remove_tree(place.draft);
}

}  // namespace policyc::acceptance
