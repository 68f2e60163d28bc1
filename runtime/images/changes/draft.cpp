#include "runtime/images/changes/draft.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/images/store.h"
#include "runtime/base/path.h"

namespace policyc {
namespace {

Result<Fd> lock_folder(const std::string& path, int how) {
  Fd folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(flock(folder.get(), how)) != 0) return fail_errno("cannot lock {}", path);
  return folder;
}

}  // namespace

Result<Fd> lock_image_store(const std::string& home) {
  TRY(make_folders(image_store_path(home), 0755));
  return lock_folder(image_store_path(home), LOCK_EX);
}

Result<Draft> Draft::create(const std::string& home) {
  const Fd store = TRY(lock_image_store(home));
  const std::string drafts = image_store_path(home) + "/drafts";
  TRY(make_folders(drafts, 0700));
  for (const std::string& name : TRY(list_folder(drafts))) {
    const std::string path = join_path(drafts, name);
    if (lock_folder(path, LOCK_EX | LOCK_NB)) TRY(remove_tree(path));
  }
  std::string path = drafts + "/XXXXXX";
  // The chmod clears an inherited set-group-id bit, which every folder beneath would get too.
  if (mkdtemp(path.data()) == nullptr || chmod(path.c_str(), 0700) != 0) {
    return fail_errno("cannot make a folder in {}", drafts);
  }
  return Draft(path, TRY(lock_folder(path, LOCK_EX)));
}

Draft::~Draft() {
  if (lock_) std::ignore = remove_tree(path_);
}

}  // namespace policyc
