#include "runtime/sandbox/systemd_scope.h"

#include <unistd.h>

#include "runtime/format/keys.h"
#include "runtime/base/file.h"
#include "runtime/base/process.h"

namespace policyc::sandbox {

namespace {

constexpr Duration patience = seconds(20);

std::string bus_option() {
  if (geteuid() == 0) return "--system";
  // Under cron, sudo or a system service, the environment does not name the user's bus.
  const std::string bus = fmt::format("/run/user/{}/bus", geteuid());
  return path_exists(bus) ? "--address=unix:path=" + bus : "--user";
}

// busctl comes with systemd, and keeps a D-Bus library out of this program.
Result<> call_manager(const std::vector<std::string>& call) {
  // clang-format off
  std::vector<std::string> command{
      "/usr/bin/busctl", bus_option(), "--quiet", "--", "call",
      "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"};
  // clang-format on
  command.insert(command.end(), call.begin(), call.end());
  return run_program(command, "", patience);
}

}  // namespace

bool is_delegated_unit(std::string_view unit) {
  // Attaching no process changes nothing, and only a delegated unit allows it.
  return call_manager({"AttachProcessesToUnit", "ssau", std::string(unit), "", "0"}).has_value();
}

Result<> enter_systemd_scope() {
  if (!path_exists("/run/systemd/system")) return fail("there is no systemd to ask");

  const std::string scope = fmt::format("policyrun-{}.scope", random_hex(8));
  // clang-format off
  TRY(within("systemd gave no scope", call_manager(
      {"StartTransientUnit", "ssa(sv)a(sa(sv))", scope, "fail", "4",
       "PIDs", "au", "1", std::to_string(getpid()),
       "Delegate", "b", "true",
       "CollectMode", "s", "inactive-or-failed",
       "Description", "s", "A policyrun job",
       "0"})));
  // clang-format on

  // The call only queues the move.
  const bool moved = wait_until(patience, [&] {
    return read_file("/proc/self/cgroup", kibibytes(64)).value_or("").contains(scope);
  });
  if (!moved) return fail("systemd did not start the scope {}", scope);
  return {};
}

}  // namespace policyc::sandbox
