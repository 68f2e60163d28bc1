#include "compiler/analysis/analyse.h"

#include "compiler/analysis/assertions.h"
#include "compiler/analysis/dangerous_mounts.h"
#include "compiler/analysis/startable.h"
#include "compiler/analysis/syscalls/syscall_analysis.h"

namespace policyc {

// `assert never network` needs no check, because a Policy has no way to grant network access.
Diagnostics analyse(const Policy& policy) {
  const Layout layout = lay_out(policy);
  const JobTree tree(layout.placements);
  Diagnostics all = layout.diagnostics;
  const auto add = [&](const Diagnostics& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  // A rule that could not be placed may be the very one that the entry program needs.
  if (layout.diagnostics.empty()) add(check_startable(policy, tree));
  add(check_dangerous_mounts(layout, tree));
  add(check_path_assertions(policy, layout, tree));
  add(check_limit_assertions(policy));
  add(analyse_syscalls(policy));
  return all;
}

}  // namespace policyc
