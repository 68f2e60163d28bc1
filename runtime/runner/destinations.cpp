#include "runtime/runner/destinations.h"

#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::runner {

bool holds_earlier_content(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

MissingFolders::MissingFolders(const std::optional<std::string>& path) {
  if (!path) return;
  for (std::string folder = *path; !path_exists(folder) && folder != parent_path(folder);
       folder = parent_path(folder)) {
    folders_.push_back(folder);
  }
}

void MissingFolders::restore() const {
  for (const std::string& folder : folders_) rmdir(folder.c_str());
}

}  // namespace policyc::runner
