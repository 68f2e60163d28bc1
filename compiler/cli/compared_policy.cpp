#include "compiler/cli/compared_policy.h"

#include "compiler/cli/common.h"
#include "compiler/review/ceiling_links.h"

namespace policyc::compiler {
namespace {

Result<Policy> read_compared(const std::string& path, const RootChoice& root,
                             const std::string& called) {
  Compilation compilation = TRY(compile_policy(path, {.may_be_ceiling = true, .root = root}));
  if (compilation.compiled) return std::move(compilation.compiled->policy);
  print_diagnostics(compilation);
  return fail("{} has no policy that compiles", called);
}

}  // namespace

Result<Policy> read_ceiling(const std::string& path, const RootChoice& root) {
  Policy ceiling = TRY(read_compared(path, root, "the ceiling " + path));
  TRY(check_links_on_this_host(ceiling));
  return ceiling;
}

Result<Policy> read_side_of_diff(const std::string& path, const RootChoice& root) {
  return read_compared(path, root, path);
}

}  // namespace policyc::compiler
