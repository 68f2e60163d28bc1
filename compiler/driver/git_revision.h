// Files as they were in one git commit.
#pragma once

#include <map>
#include <string>

#include "compiler/driver/read_root.h"

namespace policyc::compiler {

// Its paths name places in the working tree.
class GitRevision final : public FileTree {
 public:
  // The repository whose revisions a review of `path` means: that of the working folder if it
  // holds `path`. A submodule that a change adds must not bring its own history.
  static Result<std::string> repository_for(const std::string& path);
  static Result<GitRevision> find(const std::string& repository, const std::string& reference);

  [[nodiscard]] RootChoice root() const { return {top_}; }
  [[nodiscard]] bool has(const std::string& path) const;
  [[nodiscard]] std::optional<std::string> link_target(const std::string& path) const override;
  // Fails with system_code ENOENT if the commit has no such file.
  [[nodiscard]] Result<std::string> read(const std::string& path,
                                         const WantedFile& wanted) const override;

 private:
  struct Entry {
    std::string mode;
    std::string object;
  };

  [[nodiscard]] Result<std::string> content_of(const Entry& entry, Size limit) const;

  std::string top_;
  std::map<std::string, Entry> entries_;                 // by absolute path
  mutable std::map<std::string, std::string> contents_;  // by object: each costs a process
};

}  // namespace policyc::compiler
