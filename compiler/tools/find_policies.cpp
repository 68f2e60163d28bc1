#include "compiler/tools/find_policies.h"

#include <sys/stat.h>

#include "runtime/support/file.h"
#include "runtime/support/path.h"

namespace policyc {
namespace {

// The kernel's limit on the length of a path bounds the depth.
Result<> add_policies_in(const std::string& folder, bool skip_nothing,
                         std::vector<std::string>& found) {
  for (const std::string& name : TRY(list_folder(folder))) {
    const std::string path = folder == "." ? name : join_path(folder, name);
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) return fail_errno("cannot read {}", path);
    if (S_ISDIR(status.st_mode)) {
      if (skip_nothing ? name != ".git" : !name.starts_with('.'))
        TRY(add_policies_in(path, skip_nothing, found));
    } else if (skip_nothing && stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
      return fail(
          "{} is a link to a folder, whose policies would go unchecked; remove it, or name the "
          "policies",
          path);
    } else if (name.ends_with(".policy")) {
      found.push_back(path);
    }
  }
  return {};
}

}  // namespace

Result<std::vector<std::string>> find_policies(const std::string& path, bool skip_nothing) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::vector{path};
  std::vector<std::string> found;
  TRY(add_policies_in(path, skip_nothing, found));
  if (found.empty()) return fail("there is no .policy file in {}", path);
  return found;
}

}  // namespace policyc
