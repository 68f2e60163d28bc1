// Finding the bytes of listed files on this host. Nothing here is signed, so whoever reads a file
// must compare it with its digest.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <functional>
#include "runtime/format/file_list.h"

namespace policyc {

// For a name whose bytes do not lie in the folder that was given: the `.git` of a linked worktree
// is another folder, and a file in it may have been rewritten. It has one of `folder` and `base64`.
struct Detour {
  std::string name;
  std::optional<std::string> folder{};
  std::optional<std::string> base64{};
};

class FileFinder {
 public:
  // A location is a folder that holds listed names, or a file that stands for its own base name.
  explicit FileFinder(std::vector<std::string> locations, std::vector<Detour> detours = {});
  // For files that are not on this host.
  static FileFinder elsewhere(std::function<Result<Fd>(const ListedFile&)> fetch);
  [[nodiscard]] bool is_elsewhere() const { return fetch_ != nullptr; }

  // Opens a listed regular file in the first place that has it. Follows no link beneath a place,
  // and opens nothing but a regular file.
  Result<Fd> open(const ListedFile& file);

 private:
  Result<Fd> open_in(const std::string& place, const std::string& name);
  Result<Fd> open_by_detour(const Detour& detour, const std::string& name);

  std::vector<std::string> locations_;
  std::vector<Detour> detours_;
  std::function<Result<Fd>(const ListedFile&)> fetch_;
  // Most lists have one place, and it is a folder.
  std::string last_place_;
  Fd last_folder_;
};

}  // namespace policyc
