#include "runtime/sandbox/linux/identity.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/guest/privileges.h"

namespace policyc::sandbox {
namespace {

// systemd's "Users, Groups, UIDs and GIDs" leaves this range unused. Adding our pid gives
// concurrent jobs different ids, and so separate per-user kernel quotas.
constexpr uid_t first_borrowed_id = 0x7000'0000;
constexpr uid_t nobody = 65534;

// What `id` is in the parent user namespace, from lines of "inside outside count".
std::optional<std::uint64_t> outside_id(std::string_view map, std::uint64_t id) {
  for (const std::string_view line : split(map, '\n')) {
    std::vector<std::uint64_t> numbers;
    for (const std::string_view word : split(line, ' ')) {
      if (const auto number = parse_unsigned(word)) numbers.push_back(*number);
    }
    if (numbers.size() == 3 && id >= numbers[0] && id - numbers[0] < numbers[2]) {
      return numbers[1] + (id - numbers[0]);
    }
  }
  return std::nullopt;
}

struct Capabilities {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
};

Capabilities own_capabilities() {
  Capabilities found;
  syscall(SYS_capget, &found.header, found.sets.data());
  return found;
}

// The owner has every right in a namespace. So that is never `nobody`, whom others share, and root
// gives it up only if its capabilities give it the same rights.
bool may_own_namespace(uid_t id) {
  constexpr std::uint32_t needed =
      1U << CAP_SYS_ADMIN | 1U << CAP_KILL | 1U << CAP_SYS_PTRACE | 1U << CAP_SETUID;
  return id != nobody && getuid() == 0 && (own_capabilities().sets[0].effective & needed) == needed;
}

}  // namespace

Result<HostIdentity> choose_identity() {
  const std::string users = TRY(read_file("/proc/self/uid_map", kibibytes(64)));
  const auto is_unprivileged = [&](uid_t id) { return outside_id(users, id).value_or(0) != 0; };
  if (geteuid() == 0) {
    const std::string groups = TRY(read_file("/proc/self/gid_map", kibibytes(64)));
    for (const uid_t id : {first_borrowed_id + static_cast<uid_t>(getpid()), nobody}) {
      if (is_unprivileged(id) && outside_id(groups, id))
        return HostIdentity{id, id, true, may_own_namespace(id)};
    }
  }
  if (is_unprivileged(geteuid())) return HostIdentity{geteuid(), getegid(), false};
  return fail("this user namespace has no user for the job but the host's root");
}

Result<> map_identity(pid_t process, const HostIdentity& identity) {
  const Fd folder = TRY(open_file(fmt::format("/proc/{}", process), O_PATH | O_DIRECTORY));
  // The kernel lets an ordinary user map a group only after giving up setgroups.
  if (!identity.borrowed) TRY(write_existing(folder.get(), "setgroups", "deny"));
  TRY(write_existing(folder.get(), "uid_map",
                     fmt::format("{} {} 1", job_id_inside, identity.user)));
  return write_existing(folder.get(), "gid_map",
                        fmt::format("{} {} 1", job_id_inside, identity.group));
}

Result<> assume_identity(const HostIdentity& identity) {
  constexpr uid_t id = job_id_inside;
  if (identity.borrowed && setgroups(0, nullptr) != 0)
    return fail_errno("cannot leave root's groups");
  if (setresgid(id, id, id) != 0 || setresuid(id, id, id) != 0) {
    return fail_errno("cannot become the job's user");
  }
  return {};
}

ParentTie::ParentTie() : parent_(getppid()) { prctl(PR_GET_PDEATHSIG, &signal_); }

ParentTie::~ParentTie() {
  if (signal_ == 0) return;
  prctl(PR_SET_PDEATHSIG, signal_);
  if (getppid() != parent_) static_cast<void>(std::raise(signal_));
}

// The raw calls change only this thread. The real id stays root's, and with it the way back.
MakingNamespaceAs::MakingNamespaceAs(const HostIdentity& identity)
    : switched_(identity.owns_namespace) {
  if (!switched_) return;
  tie_.emplace();
  const Capabilities capabilities = own_capabilities();
  // If these fail, so does the mapping of the job's ids, which needs the same rights.
  syscall(SYS_setresuid, -1, identity.user, identity.user);
  setfsuid(0);
  syscall(SYS_capset, &capabilities.header, capabilities.sets.data());
}

MakingNamespaceAs::~MakingNamespaceAs() {
  if (switched_ && syscall(SYS_setresuid, -1, 0, 0) != 0)
    broken_invariant("the supervisor cannot become root again");
}

// These calls report nothing. If one failed, making a file fails too, with EOVERFLOW.
ActingAs::ActingAs(const HostIdentity& identity) : switched_(identity.borrowed) {
  if (!switched_) return;
  tie_.emplace();
  setfsgid(identity.group);
  setfsuid(identity.user);
}

ActingAs::~ActingAs() {
  if (!switched_) return;
  setfsuid(geteuid());
  setfsgid(getegid());
}

}  // namespace policyc::sandbox
