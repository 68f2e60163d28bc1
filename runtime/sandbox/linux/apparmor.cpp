#include "runtime/sandbox/linux/apparmor.h"

#include "runtime/base/text.h"

namespace policyc::sandbox {

Result<std::string> apparmor_profile_for(const std::string& program) {
  // AppArmor reads the path as a pattern, so these could attach the profile to other programs.
  if (program.find_first_of("*?[]{}^\"\\") != std::string::npos || printable(program) != program) {
    return fail("AppArmor would misread the path {}; install policyrun at a plainer one", program);
  }
  constexpr std::string_view usual_path = "/usr/local/bin/policyrun";
  std::string profile(shipped_apparmor_profile());
  return profile.replace(profile.find(usual_path), usual_path.size(), program);
}

}  // namespace policyc::sandbox
