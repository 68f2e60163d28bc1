#include "runtime/format/proposal/link_target.h"

#include <linux/limits.h>
#include <unistd.h>

namespace policyc {

Result<std::string> link_target(int folder, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  const ssize_t length = readlinkat(folder, name.c_str(), target.data(), target.size());
  if (length < 0) return fail_errno("cannot read the link {}", name);
  return target.substr(0, static_cast<std::size_t>(length));
}

}  // namespace policyc
