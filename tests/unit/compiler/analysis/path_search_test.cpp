// The search is checked against the obvious method: try every short path.
#include <random>

#include "compiler/analysis/path_search.h"
#include "runtime/base/path.h"
#include "runtime/rules/patterns/pattern.h"
#include "tests/unit/support.h"

namespace policyc::compiler {
namespace {

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  std::string path(const std::vector<std::string>& names) {
    std::string text;
    for (auto count = 1 + (random_() % 3); count > 0; --count) {
      text += "/" + names[random_() % names.size()];
    }
    return text;
  }

  Policy policy() {
    using enum PathRuleKind;
    const std::vector kinds{read, execute, hide, hide, link, scratch};
    Policy policy;
    for (int count = 0; count < 6; ++count) {
      policy.paths.push_back({kinds[random_() % kinds.size()], path({"a", "b"}), path({"a", "b"})});
    }
    return policy;
  }

 private:
  std::mt19937 random_;
};

const Mount* deepest_mount(const Layout& layout, const std::string& path) {
  const Mount* found = nullptr;
  for (const Placement& placement : layout.placements) {
    if (is_within(path, placement.mount.path)) found = &placement.mount;
  }
  return found;
}

bool can_execute(const Layout& layout, std::string path) {
  for (int links = 0; links <= 40; ++links) {
    const Mount* mount = deepest_mount(layout, path);
    if (mount == nullptr) return false;
    if (mount->kind != MountKind::link) return mount->executable;
    path = mount->source + path.substr(mount->path.size());
  }
  return false;
}

bool can_execute_source(const Layout& layout, const Mount& mount, const std::string& source) {
  return mount.executable && is_within(source, mount.source) &&
         deepest_mount(layout, mount.path + source.substr(mount.source.size())) == &mount;
}

std::vector<std::string> short_paths() {
  std::vector<std::string> paths{""};
  for (std::size_t index = 0; paths[index].size() < 8; ++index) {
    for (const char* name : {"/a", "/b", "/z"}) paths.push_back(paths[index] + name);
  }
  paths.erase(paths.begin());
  return paths;
}

// Returns whether an example was found.
bool compare(const std::optional<GrantedPath>& found, const std::string& pattern, auto is_granted) {
  if (found) {
    CHECK(pattern_matches(pattern, found->path));
    CHECK(is_granted(found->path));
    return true;
  }
  static const std::vector<std::string> paths = short_paths();
  for (const std::string& path : paths) {
    if (pattern_matches(pattern, path) && is_granted(path)) FAIL_CHECK("missed " << path);
  }
  return false;
}

TEST_CASE("every example is real, and no short example is missed") {
  std::map<bool, int> outcomes;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    Generator generator(seed);
    const Layout layout = lay_out(generator.policy());
    const JobTree tree(layout.placements);
    const std::string pattern = generator.path({"a", "b", "*", "a*", "**"});
    INFO("seed " << seed << ", pattern " << pattern);
    ++outcomes[compare(find_job_path(tree, pattern, Access::execute), pattern,
                       [&](const std::string& path) { return can_execute(layout, path); })];
    for (const Placement& placement : layout.placements) {
      if (placement.mount.kind != MountKind::image) continue;
      compare(find_source_path(tree, placement, pattern, Access::execute), pattern,
              [&](const std::string& path) {
                return can_execute_source(layout, placement.mount, path);
              });
    }
  }
  CHECK(outcomes[true] > 200);
  CHECK(outcomes[false] > 200);
}

}  // namespace
}  // namespace policyc::compiler
