#include "runtime/sandbox/systemd_scope.h"

#include <unistd.h>

#include "runtime/format/keys.h"
#include "runtime/support/file.h"
#include "runtime/support/process.h"

namespace policyc {

Result<> enter_systemd_scope() {
  constexpr Duration patience = seconds(20);
  if (!path_exists("/run/systemd/system")) return fail("there is no systemd to ask");

  // busctl comes with systemd, and keeps a D-Bus library out of this program.
  const std::string scope = fmt::format("policyrun-{}.scope", random_hex(8));
  // clang-format off
  TRY(within("systemd gave no scope", run_program(
      {"/usr/bin/busctl", geteuid() == 0 ? "--system" : "--user", "--quiet", "call",
       "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
       "StartTransientUnit", "ssa(sv)a(sa(sv))", scope, "fail", "4",
       "PIDs", "au", "1", std::to_string(getpid()),
       "Delegate", "b", "true",
       "CollectMode", "s", "inactive-or-failed",
       "Description", "s", "A policyrun job",
       "0"},
      "", patience)));
  // clang-format on

  // The call only queues the move.
  const bool moved = wait_until(patience, [&] {
    return read_file("/proc/self/cgroup", kibibytes(64)).value_or("").contains(scope);
  });
  if (!moved) return fail("systemd did not start the scope {}", scope);
  return {};
}

}  // namespace policyc
