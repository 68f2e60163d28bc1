#include "runtime/sandbox/linux/cgroup_parents.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/random.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr Size table_limit = mebibytes(16);
constexpr std::array<std::string_view, 3> limiting_controllers{"memory", "pids", "cpu"};
// The leaf for the processes that a delegated cgroup held. Jobs' cgroups are its siblings.
constexpr std::string_view leaf_name = "policyrun.supervisors";

bool lists(std::string_view list, char separator, std::string_view name) {
  const auto names = split(trim(list), separator);
  return std::ranges::find(names, name) != names.end();
}

struct KernelTables {
  std::string cgroups = read_file("/proc/self/cgroup", table_limit).value_or("");
  std::string mounts = read_file("/proc/self/mountinfo", table_limit).value_or("");

  // From lines like "4:cpu,cpuacct:/path". Version 2's has no controller.
  [[nodiscard]] std::optional<std::string_view> own_cgroup(std::string_view controller) const {
    for (const std::string_view line : split(cgroups, '\n')) {
      const auto fields = split(line, ':');
      if (fields.size() >= 3 && lists(fields[1], ',', controller)) {
        return line.substr(fields[0].size() + fields[1].size() + 2);
      }
    }
    return std::nullopt;
  }

  // From lines like "30 25 0:26 ROOT MOUNT_POINT rw - cgroup cgroup rw,cpu".
  [[nodiscard]] std::optional<std::string> own_folder(std::string_view controller) const {
    const auto cgroup = own_cgroup(controller);
    if (!cgroup) return std::nullopt;
    for (const std::string_view line : split(mounts, '\n')) {
      if (!line.contains(controller.empty() ? " - cgroup2 " : " - cgroup ")) continue;
      const auto fields = split(line, ' ');
      if ((controller.empty() || lists(fields.back(), ',', controller)) &&
          is_within(*cgroup, fields[3])) {
        return normalise_path(fmt::format("{}/{}", fields[4], cgroup->substr(fields[3].size())));
      }
    }
    return std::nullopt;
  }
};

bool is_writable(const std::string& folder) { return access(folder.c_str(), W_OK) == 0; }

CgroupParents claim_version_1(const KernelTables& tables) {
  CgroupParents parents{.version = CgroupVersion::v1,
                        .cause = "it has cgroup v1, and this user may not make cgroups there",
                        .remedy = "run as root, or start policyrun in cgroups that this user owns"};
  for (const char* controller : {"memory", "pids", "cpu", "cpuacct"}) {
    const auto folder = tables.own_folder(controller);
    if (folder && is_writable(*folder)) parents.by_controller[controller] = *folder;
  }
  return parents;
}

constexpr Duration systemd_patience = seconds(20);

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
  return run_program(command, "", systemd_patience);
}

// Does the manager say that the unit has `Delegate=yes`?
bool is_delegated_unit(std::string_view unit) {
  // Attaching no process changes nothing, and only a delegated unit allows it.
  return call_manager({"AttachProcessesToUnit", "ssau", std::string(unit), "", "0"}).has_value();
}

// Has the user's systemd manager (for root, the system's) move this process into a new scope whose
// cgroup is delegated to it. systemd removes the scope when its last process ends.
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
  const bool moved = wait_until(systemd_patience, [&] {
    return read_file("/proc/self/cgroup", kibibytes(64)).value_or("").contains(scope);
  });
  if (!moved) return fail("systemd did not start the scope {}", scope);
  return {};
}

std::string read_control(const std::string& folder, std::string_view file) {
  return read_file(join_path(folder, file), table_limit).value_or("");
}

bool hands_down_controllers(const std::string& folder) {
  return is_writable(folder) &&
         lists(read_control(folder, "cgroup.subtree_control"), ' ', "memory");
}

// systemd owns the cgroups that it has not delegated, even those that root could write to.
bool is_ours_to_arrange(const std::string& folder) {
  if (!is_writable(folder)) return false;
  const bool is_unit = folder.ends_with(".scope") || folder.ends_with(".service");
  const auto is_marked = [&](const char* name) {
    return getxattr(folder.c_str(), name, nullptr, 0) > 0;
  };
  if (!is_unit || is_marked("user.delegate") || is_marked("trusted.delegate")) return true;
  // Older managers leave no mark. The system's changes the owner, while a user's must be asked.
  return !is_writable(parent_path(folder)) || is_delegated_unit(base_name(folder));
}

Result<> enable_controllers(const std::string& folder) {
  const std::string available = read_control(folder, "cgroup.controllers");
  std::string request;
  for (const std::string_view controller : limiting_controllers) {
    if (lists(available, ' ', controller)) request += fmt::format("+{} ", controller);
  }
  return write_existing(AT_FDCWD, folder + "/cgroup.subtree_control", request);
}

Result<> move_processes_to_leaf(const std::string& folder) {
  const std::string leaf = join_path(folder, leaf_name);
  TRY(make_folders(leaf, 0755));
  const std::string processes = read_control(folder, "cgroup.procs");
  for (const std::string_view process : split(trim(processes), '\n')) {
    const auto moved = write_existing(AT_FDCWD, leaf + "/cgroup.procs", process);
    if (!moved && moved.error().system_code != ESRCH) return moved;
  }
  return {};
}

Result<> arrange(const std::string& folder) {
  // Only the root may both hold processes and hand down controllers. Elsewhere the kernel refuses
  // `memory`, but takes `pids` and `cpu` and then lets no process into the children.
  const bool is_root = !path_exists(folder + "/cgroup.type");
  // A process may fork between the move and the next try.
  for (int tries = 0;; ++tries) {
    if (!is_root) TRY(move_processes_to_leaf(folder));
    auto enabled = enable_controllers(folder);
    if (enabled || tries == 20) return enabled;
    const int code = enabled.error().system_code;
    if (code != EBUSY && code != EOPNOTSUPP) return enabled;
  }
}

Result<std::string> claim_folder(const KernelTables& tables) {
  auto own = tables.own_folder("");
  if (!own) return fail("no cgroup file system is mounted");
  if (base_name(*own) == leaf_name) own = parent_path(*own);
  if (hands_down_controllers(*own)) {
    if (!lists(read_control(*own, "cgroup.subtree_control"), ' ', "cpu")) TRY(arrange(*own));
    return *own;
  }
  if (!is_ours_to_arrange(*own)) {
    TRY(within(fmt::format("the cgroup {} is not delegated to this user", *own),
               enter_systemd_scope()));
    own = KernelTables{}.own_folder("");
    if (!own) return fail("systemd's scope is outside the mounted cgroup tree");
  }
  TRY(arrange(*own));
  return *own;
}

CgroupParents claim_version_2(const KernelTables& tables) {
  const auto folder = claim_folder(tables);
  if (!folder) {
    return {.cause = folder.error().message,
            .remedy =
                "run in a systemd login session or a unit with `Delegate=yes`; in a "
                "container, mount its own cgroup writable"};
  }
  CgroupParents parents{.cause = fmt::format("its controller is not delegated to {}", *folder),
                        .remedy =
                            "set `Delegate=cpu memory pids` for user@.service, or for the unit "
                            "that starts policyrun"};
  const std::string enabled = read_control(*folder, "cgroup.subtree_control");
  for (const std::string_view controller : limiting_controllers) {
    if (lists(enabled, ' ', controller)) parents.by_controller.emplace(controller, *folder);
  }
  parents.by_controller["cpuacct"] = *folder;  // every v2 cgroup counts CPU time
  return parents;
}

}  // namespace

std::vector<std::string> CgroupParents::distinct() const {
  std::vector<std::string> folders;
  for (const auto& [controller, folder] : by_controller) {
    if (std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
  }
  return folders;
}

const CgroupParents& cgroup_parents() {
  static const CgroupParents claimed = [] {
    const KernelTables tables;
    return tables.own_cgroup("memory") ? claim_version_1(tables) : claim_version_2(tables);
  }();
  return claimed;
}

}  // namespace policyc::sandbox
