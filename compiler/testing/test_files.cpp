#include "compiler/testing/test_files.h"

#include <fcntl.h>

#include <cerrno>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/walk.h"

namespace policyc::compiler {

TestFiles::TestFiles(std::string test_file, const RootChoice& root)
    : test_file_(std::move(test_file)), root_(ReadRoot::around(parent_path(test_file_), root)) {}

std::string TestFiles::shown(const std::string& name) const {
  return normalise_path(join_path(parent_path(test_file_), name));
}

WantedFile TestFiles::wanted(const std::string& name, Size limit) const {
  return {name, shown(name), limit, {base_name(test_file_)}};
}

Result<std::string> TestFiles::resolve(const std::string& name) const {
  if (!root_) return Failure(root_.error());
  auto path = root_->admit(wanted(name, {}), disk());
  if (path || path.error().kind != ErrorKind::dot_file) return path;
  return fail("{} leads to a dot-file or into a dot-folder, which a test cannot name", shown(name));
}

// Git keeps its credentials in `.git`, and a `.git` file may name a folder outside the root.
Result<std::string> TestFiles::resolve_given(const std::string& name) const {
  std::string path = TRY(resolve(name));
  const auto folder = open_file(path, O_PATH | O_DIRECTORY);
  if (!folder && folder.error().system_code == ENOTDIR) return path;
  if (!folder) return fail("cannot find {}", shown(name));
  TRY(walk_tree(folder->get(), {}, [&](const WalkEntry& entry) -> Result<WalkStep> {
    if (entry.name != ".git") return WalkStep::go_on;
    return fail("{} holds a `.git`, which a test cannot give to a job", shown(name));
  }));
  return path;
}

Result<std::string> TestFiles::read(const std::string& name, Size limit) const {
  return disk().read(TRY(resolve(name)), wanted(name, limit));
}

}  // namespace policyc::compiler
