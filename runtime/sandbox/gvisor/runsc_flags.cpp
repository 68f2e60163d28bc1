#include "runtime/sandbox/gvisor/runsc_flags.h"

#include <array>
#include <map>

#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

// A flag that came with a feature is absent where the feature is, and so need not be known.
enum class Need : std::uint8_t { always, if_known, with_systrap };

struct Pin {
  std::string_view flag;
  std::string_view value;
  Need need = Need::if_known;
};

constexpr auto pins = std::to_array<Pin>({
    {"root", "/state", Need::always},
    // The cgroup and the network namespace are the job's already.
    {"ignore-cgroups", "true", Need::always},
    {"network", "host", Need::always},
    {"gofer-network-namespace", "new"},
    {"host-settings", "ignore"},
    // No write stays inside gVisor, so a folder's bounds hold at once and its files are whole.
    {"file-access-mounts", "shared", Need::always},
    {"file-access", "exclusive", Need::always},
    {"overlay2", "none", Need::always},
    // gVisor's kernel opens no file itself, and reaches no socket, FIFO or device through one.
    {"directfs", "false", Need::with_systrap},
    {"host-uds", "none", Need::always},
    {"host-fifo", "none", Need::always},
    {"character-device-policy", "emulated-only"},
    {"nvproxy", "false"},
    {"tpuproxy", "false"},
    {"net-raw", "false"},
    {"allow-packet-socket-write", "false"},
    {"iouring", "false"},
    {"allow-suid", "false"},
    {"allow-flag-override", "false"},
    {"profile", "false"},  // it loosens gVisor's own filter
    // The launcher loads the policy's filter, and traces the job.
    {"oci-seccomp", "false"},
    {"systrap-disable-syscall-patching", "true"},
    // Huge pages would count against `memory` before the job has used them.
    {"app-huge-pages", "false"},
});

// Go prints "  -NAME TYPE", and then the flag's help on lines that start with blanks and a tab.
std::map<std::string_view, std::string> help_by_flag(std::string_view description) {
  std::map<std::string_view, std::string> help;
  std::string_view flag;
  for (const std::string_view line : split(description, '\n')) {
    if (line.starts_with("  -")) flag = line.substr(3, line.find_first_of(" \t", 3) - 3);
    if (!flag.empty()) help[flag] += line;
  }
  return help;
}

}  // namespace

Result<RunscFlags> choose_runsc_flags(std::string_view description) {
  constexpr std::string_view heading = "runsc version ";
  const std::string_view first_line = description.substr(0, description.find('\n'));
  if (!first_line.starts_with(heading))
    return with_remedy(fail("it does not say which runsc it is"), "install the package runsc");
  RunscFlags chosen{.version = printable(shortened(first_line.substr(heading.size()), 80))};
  const auto unfit = [&](const std::string& why) {
    return with_remedy(fail("runsc {} {}", chosen.version, why),
                       "install a release that docs/boundaries.md names");
  };

  auto help = help_by_flag(description);
  // systrap was an experiment until it became the default, and ptrace has had no support since.
  const std::string& platforms = help["platform"];
  if (!platforms.contains("ptrace") && !platforms.contains("systrap"))
    return unfit("has neither the platform systrap nor ptrace");
  chosen.platform = platforms.contains("(default \"ptrace\")") || !platforms.contains("systrap")
                        ? "ptrace"
                        : "systrap";
  chosen.arguments.push_back("--platform=" + chosen.platform);

  for (const auto& [flag, value, need] : pins) {
    const auto known = help.find(flag);
    if (known != help.end() && !known->second.contains("has no effect")) {
      chosen.arguments.push_back(fmt::format("--{}={}", flag, value));
    } else if (need == Need::always ||
               (need == Need::with_systrap && chosen.platform == "systrap")) {
      return unfit(fmt::format("cannot be run with `--{}={}`", flag, value));
    }
  }
  chosen.needs_helpers = help.contains("sidecar-release-enforcement-policy");
  return chosen;
}

}  // namespace policyc::sandbox
