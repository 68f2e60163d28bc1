#include "runtime/sandbox/linux/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace policyc::sandbox {
namespace {

// What Debian 12's header lacks, with the ABI that added it.
constexpr std::uint64_t truncate_right = 1ULL << 14;   // 3
constexpr std::uint64_t ioctl_right = 1ULL << 15;      // 5
constexpr std::uint64_t socket_and_signal_scopes = 3;  // 6
constexpr std::uint64_t connect_right = 1ULL << 16;    // 9
struct RulesetAttributes {
  std::uint64_t handled_files = 0;
  std::uint64_t handled_network = 0;  // the network namespace already ends at loopback
  std::uint64_t scopes = 0;
};

constexpr std::uint64_t execute = LANDLOCK_ACCESS_FS_EXECUTE;
constexpr std::uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t file_rights = execute | LANDLOCK_ACCESS_FS_READ_FILE |
                                      LANDLOCK_ACCESS_FS_WRITE_FILE | truncate_right | ioctl_right;
constexpr std::uint64_t writing =
    ~(execute | ioctl_right | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK);

std::uint64_t rights_of(Grant grant) {
  switch (grant) {
    case Grant::list:
      return LANDLOCK_ACCESS_FS_READ_DIR;
    case Grant::read:
      return reading;
    case Grant::read_execute:
      return reading | execute;
    case Grant::write:
      return writing;
    case Grant::write_execute:
      return writing | execute;
    case Grant::device:
      return file_rights & ~execute;
  }
  return 0;
}

std::uint64_t rights_in(int abi) {
  std::uint64_t rights = LANDLOCK_ACCESS_FS_REFER - 1;
  if (abi >= 2) rights |= LANDLOCK_ACCESS_FS_REFER;
  if (abi >= 3) rights |= truncate_right;
  if (abi >= 5) rights |= ioctl_right;
  if (abi >= 9) rights |= connect_right;
  return rights;
}

}  // namespace

int landlock_abi() {
  const long abi =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return static_cast<int>(std::max(abi, 0L));
}

std::vector<std::string> landlock_gaps(int abi) {
  constexpr std::array<std::pair<int, const char*>, 4> closed_in{{
      {2, "refuses every move or link of a file into another folder"},
      {3, "does not guard truncation"},
      {5, "does not guard ioctl on devices"},
      {6, "does not confine signals and abstract sockets"},
  }};
  std::vector<std::string> gaps;
  for (const auto& [version, gap] : closed_in) {
    if (abi < version) gaps.emplace_back(gap);
  }
  return gaps;
}

Result<Landlock> Landlock::create() {
  Landlock landlock;
  landlock.abi_ = landlock_abi();
  if (landlock.abi_ == 0) return landlock;
  landlock.handled_ = rights_in(landlock.abi_);
  // An older kernel takes a longer struct as long as the part that it does not know is zero.
  const RulesetAttributes attributes{.handled_files = landlock.handled_,
                                     .scopes = landlock.abi_ >= 6 ? socket_and_signal_scopes : 0};
  landlock.ruleset_.reset(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
  if (!landlock.ruleset_) return fail_errno("cannot make a Landlock ruleset");
  return landlock;
}

Result<Landlock> Landlock::inherit(int descriptor) {
  Landlock landlock;
  landlock.abi_ = landlock_abi();
  if ((landlock.abi_ > 0) != (fcntl(descriptor, F_GETFD) >= 0))
    return fail("the Landlock rules did not reach the sandbox's init");
  if (landlock.abi_ == 0) return landlock;
  landlock.handled_ = rights_in(landlock.abi_);
  landlock.ruleset_.reset(descriptor);
  return landlock;
}

Result<> Landlock::allow(int place, Grant grant, bool is_folder) const {
  if (abi_ == 0) return {};
  const landlock_path_beneath_attr rule{
      rights_of(grant) & handled_ & (is_folder ? ~0ULL : file_rights), place};
  if (syscall(SYS_landlock_add_rule, ruleset_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0) {
    return {};
  }
  return fail_errno("cannot add a Landlock rule");
}

bool Landlock::guards_sockets() const { return (handled_ & connect_right) != 0; }

bool Landlock::enforce() const {
  return abi_ == 0 || syscall(SYS_landlock_restrict_self, ruleset_.get(), 0) == 0;
}

}  // namespace policyc::sandbox
