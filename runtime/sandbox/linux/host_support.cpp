#include "runtime/sandbox/linux/host_support.h"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

bool setting_is(const std::string& name, std::string_view value) {
  return trim(read_file("/proc/sys/" + name, kibibytes(1)).value_or("")) == value;
}

struct Obstacle {
  bool is_present;
  const char* cause;
  const char* remedy;
};

// The errno does not tell these apart, and a container on Ubuntu has two of them, so each one that
// is present is named.
Failure explain_refusal(int error) {
  const bool is_forbidden = error == EPERM || error == EACCES || error == ENOSYS;
  const std::array<Obstacle, 4> obstacles{{
      {error == ENOSPC || error == EUSERS, "this host's quota of namespaces is zero or used up",
       "raise the user.max_*_namespaces sysctls"},
      {is_forbidden && setting_is("kernel/apparmor_restrict_unprivileged_userns", "1"),
       "AppArmor restricts them on this host",
       "install what `policyrun doctor --apparmor-profile` prints as /etc/apparmor.d/policyrun, "
       "and load it with `apparmor_parser -r`"},
      {is_forbidden && setting_is("kernel/unprivileged_userns_clone", "0"),
       "this host keeps them from ordinary users",
       "set the sysctl kernel.unprivileged_userns_clone to 1"},
      {is_forbidden && prctl(PR_GET_SECCOMP) > 0,
       "a seccomp filter around this process may forbid them",
       "in Docker, pass `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`"},
  }};
  std::vector<std::string> causes;
  std::vector<std::string> remedies;
  for (const auto& [is_present, cause, remedy] : obstacles) {
    if (!is_present) continue;
    causes.emplace_back(cause);
    remedies.emplace_back(remedy);
  }
  if (!causes.empty())
    return with_remedy(fail("{}", join(causes, ", and ")), join(remedies, "; or "));
  if (!is_forbidden) return fail("the kernel may lack them");
  return with_remedy(fail("a chroot or a security module forbids them"),
                     "run outside it, or let it allow user namespaces");
}

}  // namespace

Result<> check_kernel_version() {
  utsname host{};
  uname(&host);
  const auto parts = split(host.release, '.');
  const auto part = [&](std::size_t index) {
    const std::string_view text = index < parts.size() ? parts[index] : "";
    return parse_unsigned(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
  };
  // The first with mount_setattr, Landlock, and process counts kept for each user namespace.
  if (std::pair{part(0), part(1)} >= std::pair{5UL, 14UL}) return {};
  return fail("jobs need Linux 5.14 or later, and this is {}", std::string_view(host.release));
}

Failure namespaces_refused(int error) {
  Failure failure = explain_refusal(error);
  failure.error().message.insert(
      0, fmt::format("cannot make the job's namespaces ({}): ", std::strerror(error)));
  return failure;
}

Shortfall missing_landlock() {
  return {"landlock", "its kernel has no Landlock, or does not enable it",
          "add `landlock` to the kernel's `lsm=` boot option",
          "the mount table alone keeps the job from other files"};
}

}  // namespace policyc::sandbox
