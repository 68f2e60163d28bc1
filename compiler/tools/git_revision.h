// Files as they were in one git commit.
#pragma once

#include <string>

#include "runtime/support/result.h"
#include "runtime/support/units.h"

namespace policyc {

class GitRevision {
 public:
  // In the repository that holds `folder`.
  static Result<GitRevision> find(const std::string& folder, const std::string& reference);

  // `path` names a place in the working tree. Links are followed as they were in the commit. Fails
  // with system_code ENOENT if the commit has no such file.
  [[nodiscard]] Result<std::string> read(const std::string& path, Size limit) const;

 private:
  std::string top_;
  std::string commit_;
};

}  // namespace policyc
