// Files as they were in one git commit.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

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
  [[nodiscard]] const std::string& top() const { return top_; }
  [[nodiscard]] const std::string& commit() const { return commit_; }
  [[nodiscard]] bool has(const std::string& path) const;
  [[nodiscard]] bool has_folder(const std::string& path) const;
  // Files and links whose names end in `.policy`, at or beneath a path.
  [[nodiscard]] std::vector<std::string> policies_within(const std::string& path) const;
  // Reads them all with one process, where each would take one of its own.
  void prefetch(const std::vector<std::string>& paths) const;
  // Is `earlier` this commit, or one before it since which no commit has touched these files?
  [[nodiscard]] bool leaves_alone_since(const std::string& earlier,
                                        const std::vector<std::string>& paths) const;
  // Fails if git converts one of these files of the working tree in more than its line ends.
  [[nodiscard]] Result<> check_unconverted(const std::set<std::string>& paths) const;
  [[nodiscard]] std::optional<std::string> link_target(const std::string& path) const override;
  // Fails with system_code ENOENT if the commit has no such file.
  [[nodiscard]] Result<std::string> read(const std::string& path,
                                         const WantedFile& wanted) const override;

 private:
  struct Entry {
    std::string mode;
    std::string object;
    Size size;
  };

  // Several threads may read one revision.
  struct Contents {
    std::mutex mutex;
    std::map<std::string, std::string> by_object;
  };

  [[nodiscard]] Result<std::string> content_of(const Entry& entry, Size limit) const;

  std::string top_;
  std::string commit_;
  std::map<std::string, Entry> entries_;  // by absolute path
  std::shared_ptr<Contents> contents_ = std::make_shared<Contents>();
};

}  // namespace policyc::compiler
