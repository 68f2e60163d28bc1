#include <fcntl.h>

#include "runtime/runner/entry_check.h"
#include "runtime/runner/hashed_copy.h"
#include "tests/unit/support.h"

namespace policyc::runner {
namespace {

TEST_CASE("the early digest of an entry program counts only for the same, unchanged file") {
  TemporaryFolder folder;
  const std::string path = folder.write("tool", "approved");
  Bundle bundle;
  bundle.mounts.push_back({MountKind::image, folder.path(), folder.path()});
  const sandbox::CgroupSite site;
  const EntryCheck early({.bundle = bundle, .cgroups = site, .program = path});
  const EntryProgram approved{.path = path, .digest = digest_of("approved")};
  const auto check = [&](const std::string& found, int flags) {
    return early.check(approved, must(open_file(found, flags)).get());
  };

  must(check(path, O_PATH));  // it cannot be read, so the early digest served
  CHECK(error_of(early.check({.path = path}, must(open_file(path, O_PATH)).get()))
            .contains("differs"));
  must(check(folder.write("copy", "approved"), O_RDONLY));
  CHECK(error_of(check(folder.write("other", "replaced"), O_RDONLY)).contains("differs"));
  must(write_all(must(open_file(path, O_WRONLY | O_APPEND)).get(), "!"));
  CHECK(error_of(check(path, O_RDONLY)).contains("differs"));
}

TEST_CASE("a large copy has the digest of what was written, or else fails") {
  TemporaryFolder folder;
  std::string content;
  for (int number = 0; content.size() < mebibytes(6).bytes; ++number)
    content += std::to_string(number);
  const std::string source = folder.write("source", content);
  const auto copy_to = [&](const std::string& path, std::size_t size) {
    return copy_and_hash(must(open_file(source, O_RDONLY)).get(), {size},
                         must(open_file(path, O_WRONLY)).get());
  };
  for (const std::size_t size : {content.size() - 1, content.size(), content.size() + 1}) {
    const std::string copy = folder.write("copy-" + std::to_string(size), "");
    const Digest expected = digest_of(content.substr(0, size));
    CHECK(must(copy_to(copy, size)) == expected);
    CHECK(digest_of(must(read_file(copy, mebibytes(7)))) == expected);
  }
  CHECK(error_of(copy_to("/dev/full", content.size())).contains("No space"));
}

}  // namespace
}  // namespace policyc::runner
