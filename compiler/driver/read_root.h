// What a compile may read. A pull request chooses the names in a policy and the links in its
// repository, so every file comes from inside one folder, the root.
#pragma once

#include <optional>
#include <string>

#include "compiler/check/load.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

// The disk, or a git revision. Paths are absolute, and have no link before their last part.
class FileTree {
 public:
  FileTree() = default;
  FileTree(const FileTree&) = default;
  FileTree& operator=(const FileTree&) = default;
  virtual ~FileTree() = default;

  [[nodiscard]] virtual std::optional<std::string> link_target(const std::string& path) const = 0;
  // Only a regular file. It follows no link, even one that appeared a moment ago.
  [[nodiscard]] virtual Result<std::string> read(const std::string& path,
                                                 const WantedFile& wanted) const = 0;
};

const FileTree& disk();

struct RootChoice {
  std::optional<std::string> folder{};  // from `--root`
  bool may_lie_elsewhere = false;       // a policy outside `folder` then finds its own root
};

// A root, as seen from one folder inside it. Names are relative to that folder.
class ReadRoot {
 public:
  static Result<ReadRoot> around(const std::string& folder, const RootChoice& choice);

  [[nodiscard]] const std::string& path() const { return path_; }
  // False if it is only the policy's folder.
  [[nodiscard]] bool is_shared() const { return source_ != Source::policy_folder; }

  // Both give an absolute path without links, which need not exist. Neither opens anything.
  [[nodiscard]] Result<std::string> resolve(const std::string& name, const FileTree& tree) const;
  [[nodiscard]] Result<std::string> admit(const WantedFile& wanted, const FileTree& tree) const;

 private:
  enum class Source : std::uint8_t { option, repository, policy_folder };

  ReadRoot(Source source, std::string path) : source_(source), path_(std::move(path)) {}
  [[nodiscard]] Failure outside(const std::string& what) const;

  Source source_;
  std::string path_;
  std::string start_;  // from the root to the folder, with its links as they were written
};

// For the policy at `path` and all that it names. `tree` must outlive the reader.
FileReader reader_for(const std::string& path, const RootChoice& choice,
                      const FileTree& tree = disk());

// For a policy in `folder`, which is relative to that of the reader's own. The root stays the same.
FileReader reader_beneath(FileReader reader, std::string folder);

// The nearest folder that has a `.git`, from this absolute one upwards.
std::optional<std::string> repository_around(const std::string& folder);

// From `folder` to `path`, by text alone. Both are normal and absolute.
std::string relative_path(const std::string& folder, const std::string& path);

}  // namespace policyc::compiler
