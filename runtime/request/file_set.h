// Fills a folder with a job's code or one of its inputs, within the policy's bounds. It serves a
// proposer who, unlike the user of gather.h, does not own the files: such a caller sends bytes, or
// names files beneath a folder that it was offered, and the job gets copies.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "runtime/base/file.h"
#include "runtime/base/walk.h"
#include "runtime/request/credential_files.h"
#include "runtime/request/gather.h"

namespace policyc {

inline constexpr std::size_t file_name_limit = 1024;
inline constexpr std::size_t file_depth_limit = 24;
inline constexpr std::size_t inline_folder_limit = 4096;
inline constexpr std::size_t visited_entry_limit = 200'000;

// An error's kind is `invalid_proposal`, `forbidden` or `too_large`, unless the host is at fault.
class FileSet {
 public:
  static Result<FileSet> create(const std::string& folder, GatherRules rules);

  Result<> add_bytes(const std::string& name, std::string_view bytes, bool executable);
  // Copies the file at `path` beneath `root`, or the matching files of the folder there. The kernel
  // resolves every path from `root`, so neither a link nor a rename can lead out of it. The rules
  // must have `private_files`.
  Result<> add_from(const std::string& root, const std::string& path);

  [[nodiscard]] std::size_t skipped() const { return skipped_; }
  [[nodiscard]] std::optional<std::string> credentials_note() const { return credentials_.note(); }

 private:
  FileSet(Fd folder, GatherRules rules)
      : folder_(std::move(folder)),
        rules_(std::move(rules)),
        credentials_(rules_.patterns, rules_.private_files) {}

  Result<Fd> create_member(const std::string& name, Size size, bool executable);
  Result<> copy_file(const Fd& found, const std::string& name);
  Result<> copy_entry(int root, const std::string& path, const WalkEntry& entry);
  Result<> copy_folder(int root, const std::string& path, const Fd& folder);

  Fd folder_;
  GatherRules rules_;
  CredentialFilter credentials_;
  Size total_;
  std::set<std::string> inline_folders_;
  std::uint64_t files_ = 0;
  std::size_t visited_ = 0;
  std::size_t skipped_ = 0;
};

}  // namespace policyc
