#include "runtime/home/private_files.h"

#include <unistd.h>

#include "tests/unit/support.h"

namespace policyc {
namespace {

TEST_CASE("the search for hard links sees each regular file, or says that it did not") {
  TemporaryFolder folder;
  const std::string top = folder.write("a", "");
  const std::string inner = folder.write("b/c", "");
  folder.write("skipped/d", "");
  REQUIRE(symlink("b", (folder.path() + "/link").c_str()) == 0);
  std::set<std::string> seen;
  const auto search = [&](const std::string& root, std::size_t budget) {
    seen.clear();
    return visit_files(root, {folder.path(), folder.path() + "/skipped"}, budget,
                       [&](const std::string& path, const struct stat&) { seen.insert(path); });
  };
  CHECK(search(folder.path(), 6));
  CHECK(seen == std::set{top, inner});
  CHECK(!search(folder.path(), 5));
  CHECK(search(inner, 1));
  CHECK(seen == std::set{inner});
  CHECK(search(folder.path() + "/missing", 1));
}

}  // namespace
}  // namespace policyc
