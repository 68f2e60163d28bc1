#include "compiler/review/ceiling_links.h"

#include <fcntl.h>

#include <algorithm>

#include "compiler/analysis/job_tree.h"
#include "compiler/analysis/path_search.h"
#include "compiler/backend/bundle.h"
#include "runtime/base/file.h"
#include "runtime/base/links.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

// The host's name for each hidden file, as if an assertion had named it.
std::vector<AssertedPath> hidden_sources(const JobFiles& files) {
  std::vector<AssertedPath> sources;
  for (const Placement& hide : files.placements()) {
    if (hide.mount.kind != MountKind::hidden) continue;
    for (const Placement* tree :
         files.visible_at(*files.follow(parent_path(hide.mount.path), {}))) {
      if (is_tree(tree->mount) && !files.is_in_pinned_image(tree->mount))
        sources.push_back({source_at(tree->mount, hide.mount.path), Access::read, hide.mount.rule});
    }
  }
  return sources;
}

bool grants_access(const JobFiles& files, const std::string& source, Access access) {
  return std::ranges::any_of(files.placements(), [&](const Placement& placement) {
    return !files.is_in_pinned_image(placement.mount) &&
           find_source_path(files.tree(), placement, with_all_beneath(source), access);
  });
}

}  // namespace

Result<> check_links_on_this_host(const Policy& ceiling) {
  const JobFiles files(ceiling);
  const Fd root = TRY(open_file("/", O_PATH | O_DIRECTORY));
  std::vector<AssertedPath> named = hidden_sources(files);
  const auto add = [&](const Assertions& assertions) {
    std::ranges::move(generate_asserted_paths(assertions.paths), std::back_inserter(named));
  };
  add(ceiling.assertions);
  for (const GuardedAssertion& guarded : ceiling.assertions.guarded) {
    add(guarded.claim);
    add(guarded.unless);
  }
  for (const auto& [path, access, rule] : named) {
    const auto real = follow_links(path, root.get());
    if (!real || is_as_compiled(path, *real) || !grants_access(files, *real, access)) continue;
    return fail(
        "{} is about {}, but on this machine a symbolic link leads from there to {}, which "
        "the ceiling grants; name that path in the rule",
        rule, path, *real);
  }
  return {};
}

}  // namespace policyc::compiler
