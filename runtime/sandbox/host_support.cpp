#include "runtime/sandbox/host_support.h"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include <cerrno>
#include <cstring>

#include "runtime/support/file.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

bool setting_is(const std::string& name, std::string_view value) {
  return trim(read_file("/proc/sys/" + name, kibibytes(1)).value_or("")) == value;
}

std::string_view explain_refusal(int error) {
  if (error == ENOSPC || error == EUSERS) {
    return "this host's quota of namespaces is zero or used up. Raise the user.max_*_namespaces "
           "sysctls";
  }
  if (error != EPERM && error != EACCES && error != ENOSYS) return "the kernel may lack them";
  if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return "AppArmor restricts them on this host. Install the profile that `policyrun doctor "
           "--apparmor-profile` prints as /etc/apparmor.d/policyrun, and load it with "
           "`apparmor_parser -r`";
  }
  if (setting_is("kernel/unprivileged_userns_clone", "0")) {
    return "this host keeps them from ordinary users. Set the sysctl "
           "kernel.unprivileged_userns_clone to 1";
  }
  if (prctl(PR_GET_SECCOMP) > 0) {
    return "a seccomp filter around this process forbids them. In Docker, pass `--security-opt "
           "seccomp=unconfined --security-opt apparmor=unconfined`";
  }
  return "a chroot or a security module forbids them. Run outside it, or let it allow user "
         "namespaces";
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
  return fail("cannot make the job's namespaces ({}): {}", std::strerror(error),
              explain_refusal(error));
}

Shortfall missing_landlock() {
  return {"landlock", "its kernel has no Landlock, or does not enable it",
          "add `landlock` to the kernel's `lsm=` boot option",
          "the mount table alone keeps the job from other files"};
}

}  // namespace policyc
