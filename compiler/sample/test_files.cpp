#include "compiler/sample/test_files.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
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
  const bool has_dot = path ? path->substr(root_->path().size()).contains("/.")
                            : path.error().kind == ErrorKind::dot_file;
  if (!has_dot) return path;
  return fail("{} leads to a dot-file or into a dot-folder, which a test cannot name", shown(name));
}

// Dot-files hold credentials, and an input's `files` can take even those that are known to.
Result<std::string> TestFiles::resolve_given(const std::string& name) const {
  static constexpr std::array harmless{".DS_Store", ".gitattributes", ".gitignore", ".gitkeep",
                                       ".keep"};
  std::string path = TRY(resolve(name));
  const auto folder = open_file(path, O_PATH | O_DIRECTORY);
  if (!folder && folder.error().system_code == ENOTDIR) return path;
  if (!folder) return fail("cannot find {}", shown(name));
  TRY(walk_tree(folder->get(), {}, [&](const WalkEntry& entry) -> Result<WalkStep> {
    if (!entry.name.starts_with('.') ||
        (S_ISREG(entry.status.st_mode) && std::ranges::count(harmless, entry.name) > 0))
      return WalkStep::go_on;
    return fail("{} holds {}, and a test cannot give a dot-file to a job", shown(name), entry.path);
  }));
  return path;
}

Result<std::string> TestFiles::read(const std::string& name, Size limit) const {
  return disk().read(TRY(resolve(name)), wanted(name, limit));
}

}  // namespace policyc::compiler
