#include "compiler/check/load.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "compiler/check/modules.h"
#include "compiler/check/whole_file.h"
#include "compiler/syntax/parse.h"
#include "runtime/support/file.h"
#include "runtime/support/path.h"

namespace policyc {
namespace {

void put_in_order(Diagnostics& diagnostics) {
  std::ranges::stable_sort(diagnostics, {}, &Diagnostic::span);
  if (diagnostics.size() < error_count_limit) return;
  diagnostics.push_back({Code::compiler_limit, diagnostics.back().span,
                         fmt::format("checking stopped after {} errors", error_count_limit),
                         "fix these, and check again"});
}

}  // namespace

Result<std::string> read_regular_file(const std::string& path, Size limit) {
  // Before opening it, because opening a device can itself do something.
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return fail_errno("cannot read {}", path);
  if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", path);
  const Fd file = TRY(open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  return within(path, read_all(file.get(), limit));
}

Result<LoadedPolicy> load_policy(const std::string& path) {
  return load_policy(path, read_regular_file);
}

Result<LoadedPolicy> load_policy(const std::string& path, const FileReader& reader) {
  LoadedPolicy result;
  Checker checker(result, reader, parent_path(path));
  if (Module* module = TRY(load_modules(checker, base_name(path), path))) {
    result.policy = check_whole_file(checker, *module);
  }
  put_in_order(result.diagnostics);
  if (has_errors(result.diagnostics)) result.policy.reset();
  return result;
}

}  // namespace policyc
