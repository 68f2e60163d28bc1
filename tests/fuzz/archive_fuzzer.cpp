#include <algorithm>
#include <set>

#include "runtime/base/text.h"
#include "runtime/inspector/archives.h"
#include "runtime/inspector/signatures.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tar_files.h"

namespace policyc {
namespace {

constexpr ArchiveLimits limits{4, {4096}, 1};

Result<> walk(std::string_view bytes, const inspector::MemberVisitor& visit) {
  inspector::ArchiveBudget budget{limits};
  if (inspector::is_tar(bytes, true)) {
    return inspector::walk_tar(bytes, budget, visit, [](std::string_view) { return Result<>(); });
  }
  if (inspector::compression_of(bytes)) return visit("content", TRY(decompress(bytes, budget)));
  return inspector::walk_zip(bytes, TRY(inspector::read_zip_layout(bytes)), budget, visit);
}

}  // namespace

// The input is a zip, a tar or compressed data.
void fuzz(std::string_view input) {
  const std::string bytes = with_tar_checksums(std::string(input));
  std::set<std::string> names;
  std::size_t expanded = 0;
  const Result<> walked = walk(bytes, [&](std::string_view name, std::string_view content) {
    for (const std::string_view step : split(name, '/')) {
      require(!step.empty() && step != "." && step != ".." && !step.contains('\\'),
              "a member stays where the archive is unpacked");
    }
    require(names.emplace(name).second, "no member replaces another");
    expanded += content.size();
    require(names.size() <= limits.entries && expanded <= limits.expanded.bytes, "limits hold");
    return Result<>();
  });
  if (!walked) return;
  require(!walk(bytes + "more", [](std::string_view, std::string_view) { return Result<>(); }),
          "nothing can hide after an archive");
}

}  // namespace policyc
