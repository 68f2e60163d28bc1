// Lists and hashes the files that a proposal names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/format/request.h"
#include "runtime/home/private_files.h"

namespace policyc {

inline constexpr std::size_t gathered_depth_limit = 64;

struct GatherRules {
  std::vector<std::string> patterns;
  std::uint64_t most_files = 0;
  Size size;                      // all files together
  std::string_view size_setting;  // what the policy calls that limit
  // Files that are refused. Null for a gateway's copies, which were examined when they were made.
  PrivateFiles* private_files = nullptr;

  [[nodiscard]] bool matches(const std::string& name) const;
  // Could anything match in a folder that lies `depth` folders down?
  [[nodiscard]] bool can_match_beneath(std::size_t depth) const;
};

struct Gathered {
  FileList files;
  std::vector<std::string> locations;
  std::size_t skipped = 0;  // files in folders that match no pattern
  std::string first_skipped;
  std::optional<std::string> credentials_note;
};

// A file stands for its base name, and must match. A folder gives the files in it that match, and
// may itself be a link. Links inside it are listed, never followed, and must not leave it.
// Files in it that usually hold credentials are left out.
Result<Gathered> gather_files(const std::vector<std::string>& paths, const GatherRules& rules);

// Exactly one regular file, wherever `path` leads.
Result<Gathered> gather_one_file(const std::string& path, Size limit, std::string_view setting,
                                 PrivateFiles* private_files);

}  // namespace policyc
