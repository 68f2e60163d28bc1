#include "runtime/base/walk.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

struct Tree {
  Tree() {
    for (const char* name : {"a/b/c", "a/d", "e"}) folder.write(name, "");
    REQUIRE(symlink("a", (folder.path() + "/link").c_str()) == 0);
  }

  // The paths visited, and a `!` before each that had a problem. The visitor takes `step` at "a/b".
  [[nodiscard]] std::string walk(const WalkLimits& limits, WalkStep step = WalkStep::go_on) const {
    std::vector<std::string> seen;
    const auto visit = [&](const WalkEntry& entry) {
      seen.push_back(entry.path);
      return entry.path == "a/b" ? step : WalkStep::go_on;
    };
    must(walk_tree(top.get(), limits, visit, [&](const WalkProblem& problem) -> Result<> {
      seen.push_back("!" + problem.path);
      return {};
    }));
    return join(seen, " ");
  }

  TemporaryFolder folder;
  Fd top = must(open_file(folder.path(), O_PATH));
};

TEST_CASE("a walk goes depth first and by name, and follows no link") {
  const Tree tree;
  CHECK(tree.walk({}) == "a a/b a/b/c a/d e link");
  CHECK(tree.walk({}, WalkStep::skip) == "a a/b a/d e link");
  CHECK(tree.walk({}, WalkStep::stop) == "a a/b");
}

TEST_CASE("a walk reports what its limits hide") {
  const Tree tree;
  CHECK(tree.walk({.depth = 2, .entries = 6}) == tree.walk({}));
  CHECK(tree.walk({.depth = 1}) == "a a/b !a/b a/d e link");
  CHECK(tree.walk({.entries = 3}) == "a a/b a/b/c !a !");
  const auto go_on = [](const WalkEntry& /*entry*/) { return WalkStep::go_on; };
  CHECK(error_of(walk_tree(tree.top.get(), {.depth = 1}, go_on)) == "it is too deep");
}

TEST_CASE("a folder that becomes a link during a walk is not entered") {
  const Tree tree;
  const auto replace_by_link = [](const WalkEntry& entry) {
    if (entry.path == "a") {
      REQUIRE(renameat(entry.folder, "a", entry.folder, "moved") == 0);
      REQUIRE(symlinkat("moved", entry.folder, "a") == 0);
    }
    return WalkStep::go_on;
  };
  CHECK(error_of(walk_tree(tree.top.get(), {}, replace_by_link)).starts_with("cannot open a:"));
}

TEST_CASE("a listing can leave the path out of its error") {
  const Tree tree;
  std::string deep = "token";
  for (std::size_t level = 0; level < output_depth_limit; ++level) deep += "/d";
  must(make_folders_beneath(tree.top.get(), deep, 0755));
  CHECK(error_of(list_tree(tree.top.get())).starts_with("token/d/"));
  CHECK(error_of(list_tree(tree.top.get(), Folders::listed, PathInError::left_out)) ==
        "folders nest more than 32 deep");
}

}  // namespace
}  // namespace policyc
