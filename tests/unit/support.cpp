#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "tests/unit/support.h"

#include <cstdlib>

#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc {

void skip_loudly(const std::string& why) {
  if (std::getenv("CI") != nullptr) FAIL("a skip is a failure in CI: ", why);
  MESSAGE("SKIPPED: ", why);
}

std::optional<std::string> shared_data(const std::string& name) {
  std::string path = "../shared/data/" + name;
  if (path_exists(path)) return path;
  skip_loudly(path + " is missing");
  return std::nullopt;
}

TemporaryFolder::TemporaryFolder() : path_("/tmp/policyc-test-XXXXXX") {
  REQUIRE(mkdtemp(path_.data()) != nullptr);
}

TemporaryFolder::~TemporaryFolder() { CHECK(remove_tree(path_).has_value()); }

std::string TemporaryFolder::write(const std::string& name, std::string_view content) {
  std::string file = join_path(path_, name);
  must(make_folders(parent_path(file), 0755));
  must(replace_file(file, content));
  return file;
}

}  // namespace policyc
