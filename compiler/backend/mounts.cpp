#include "compiler/backend/mounts.h"

#include <algorithm>

#include "compiler/analysis/layout.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr Size page_size = kibibytes(4);
constexpr Size spare_bytes = mebibytes(1);
constexpr std::uint64_t spare_files = 64;
constexpr std::uint64_t folders_for_any_depth = 4;  // for each file, where a pattern has `**`

// Quantities stop at the largest that a bundle can hold.
std::uint64_t sum(std::uint64_t first, std::uint64_t second) {
  return std::min(first + second, largest_quantity);
}

std::uint64_t product(std::uint64_t first, std::uint64_t second) {
  return second != 0 && first > largest_quantity / second ? largest_quantity : first * second;
}

std::uint64_t inodes_for_each_file(const OutputBlock& output) {
  std::uint64_t most = 1;
  for (const std::string& pattern : output.paths.value) {
    std::uint64_t inodes = 0;
    for (const std::string_view segment : split(pattern, '/')) {
      inodes += segment == "**" ? folders_for_any_depth + 1 : 1;
    }
    most = std::max(most, inodes);
  }
  return most;
}

// A job that keeps to its contracts must never find /out full. So there is room for each file's
// last page and folders, and for a second copy of the largest file, to write it and then rename.
void bound_output_folder(Mount& mount, const std::vector<OutputBlock>& outputs) {
  std::uint64_t bytes = spare_bytes.bytes;
  std::uint64_t largest_file = 0;
  mount.files = spare_files;
  for (const OutputBlock& output : outputs) {
    const std::uint64_t count = output.count.value.most;
    const std::uint64_t total =
        std::min(output.total.value.bytes, product(output.size.value.bytes, count));
    bytes = sum(bytes, sum(total, product(count, page_size.bytes)));
    largest_file = std::max(largest_file, std::min(total, output.size.value.bytes));
    mount.files = sum(mount.files, product(count, inodes_for_each_file(output)));
  }
  // Whole pages, which is what the kernel gives. The spare bytes cover what is rounded away.
  mount.size = {sum(bytes, largest_file) / page_size.bytes * page_size.bytes};
}

}  // namespace

MountTable generate_mounts(const Policy& policy) {
  MountTable table;
  for (Placement& placement : lay_out(policy).placements) {
    table.push_back(std::move(placement.mount));
    if (table.back().kind == MountKind::output) bound_output_folder(table.back(), policy.outputs);
  }
  return table;
}

std::vector<AssertedPath> generate_asserted_paths(const Assertions& assertions) {
  std::vector<AssertedPath> paths;
  for (const PathAssertion& assertion : assertions.paths) {
    for (const std::string& pattern : assertion.patterns) {
      const std::size_t star = pattern.find('*');
      paths.push_back({star == std::string::npos ? pattern : parent_path(pattern.substr(0, star)),
                       assertion.access, assertion.origin.location});
    }
  }
  return paths;
}

}  // namespace policyc::compiler
