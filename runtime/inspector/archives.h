// Walks an archive in memory, one member at a time. It judges the members' names and kinds, and
// leaves their content to a visitor. The first problem ends the walk.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/contracts.h"
#include "runtime/inspector/zip_layout.h"

namespace policyc::inspector {

// What one exported file has used, with all the archives inside it.
struct ArchiveBudget {
  ArchiveLimits limits;
  std::uint64_t entries = 0;
  std::uint64_t expanded = 0;
  std::uint64_t depth = 0;
  std::int64_t tar_framing = 0;  // bytes of tar streams that are no member's content
};

using MemberVisitor = std::function<Result<>(std::string_view name, std::string_view bytes)>;
using StreamWatcher = std::function<Result<>(std::string_view piece)>;

// Plain or compressed. An empty tar is all zeros, like many other files, so a plain one counts only
// where a tar `is_expected`.
bool is_tar(std::string_view bytes, bool is_expected);

Result<> walk_zip(std::string_view bytes, const std::vector<ZipEntry>& layout,
                  ArchiveBudget& budget, const MemberVisitor& visit);
// `watch` sees the whole decompressed stream, headers too, before it is parsed.
Result<> walk_tar(std::string_view bytes, ArchiveBudget& budget, const MemberVisitor& visit,
                  const StreamWatcher& watch);
// A compressed file is an archive of one member.
Result<std::string> decompress(std::string_view bytes, ArchiveBudget& budget);

}  // namespace policyc::inspector
