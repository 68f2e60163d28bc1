#include "runtime/sandbox/linux/entry_check.h"

#include <fcntl.h>

#include "tests/unit/support.h"

namespace policyc::sandbox {
namespace {

TEST_CASE("the early digest of an entry program counts only for the same, unchanged file") {
  TemporaryFolder folder;
  const std::string path = folder.write("tool", "approved");
  Bundle bundle;
  bundle.mounts.push_back({MountKind::image, folder.path(), folder.path()});
  const EntryCheck early({.bundle = bundle}, path);
  const auto check = [&](const std::string& found, int flags) {
    return early.check(must(open_file(found, flags)).get(), digest_of("approved"));
  };

  must(check(path, O_PATH));  // it cannot be read, so the early digest served
  CHECK(error_of(early.check(must(open_file(path, O_PATH)).get(), Digest{})).contains("differs"));
  must(check(folder.write("copy", "approved"), O_RDONLY));
  CHECK(error_of(check(folder.write("other", "replaced"), O_RDONLY)).contains("differs"));
  must(write_all(must(open_file(path, O_WRONLY | O_APPEND)).get(), "!"));
  CHECK(error_of(check(path, O_RDONLY)).contains("differs"));
  CHECK(error_of(check("/dev/zero", O_RDONLY)).contains("did not show"));
}

}  // namespace
}  // namespace policyc::sandbox
