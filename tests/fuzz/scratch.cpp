#include "tests/fuzz/scratch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/base/path.h"
#include "runtime/sandbox/linux/landlock.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

Result<> confine() {
  const sandbox::Landlock landlock = TRY(sandbox::Landlock::create());
  TRY(landlock.allow(open_folder("/").get(), sandbox::Grant::read_execute, true));
  TRY(landlock.allow(open_folder(".").get(), sandbox::Grant::write, true));
  TRY(landlock.allow(open_folder(std::filesystem::temp_directory_path()).get(),
                     sandbox::Grant::write, true));
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && landlock.enforce()) return {};
  return fail_errno("cannot enforce Landlock");
}

}  // namespace

Scratch::Scratch()
    : origin_(open_folder(".")), path_(std::filesystem::temp_directory_path() / "fuzz-XXXXXX") {
  static const Result<> confined = confine();
  required(confined, "the fuzzer is confined");
  require(mkdtemp(path_.data()) != nullptr && chdir(path_.c_str()) == 0, "there is a folder");
}

Scratch::~Scratch() {
  require(fchdir(origin_.get()) == 0, "the first folder is still there");
  required(remove_tree(path_), "what was made can be removed");
}

void put_file(const std::string& path, std::string_view bytes) {
  required(make_folders(parent_path(path), 0755), "a folder can be made");
  const Fd file = required(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), "a file opens");
  required(write_all(file.get(), bytes), "a file can be written");
}

Fd open_folder(const std::string& path) {
  return required(open_file(path, O_RDONLY | O_DIRECTORY), "a folder opens");
}

}  // namespace policyc
