// Keeps a refused run from changing the files that its options name.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace policyc::runner {

// Is there a file at `path` whose content a write would destroy? A pipe or a device has none.
bool holds_earlier_content(const std::string& path);

// The folders on the way to `--out` that do not exist yet.
class MissingFolders {
 public:
  MissingFolders() = default;
  explicit MissingFolders(const std::optional<std::string>& path);

  // Removes those that have been made since, unless something is in them.
  void restore() const;

 private:
  std::vector<std::string> folders_;  // innermost first
};

}  // namespace policyc::runner
