// How much scratch folders hold. Where they are, and whether they execute, is a matter of paths.
#include "compiler/analysis/job_tree.h"
#include "compiler/review/domains.h"

namespace policyc::compiler {
namespace {

// Folders that lie in one folder of `before` share its room, so splitting it gains nothing.
struct Room {
  Setting<Size> size;
  Setting<std::uint64_t> files;

  void add(const PathRule& rule) {
    size = {{std::min(size.value.bytes + rule.size.value.bytes, largest_quantity)},
            written_or(rule.size.origin, rule.origin)};
    files = {files.value + rule.files.value, written_or(rule.files.origin, rule.origin)};
  }
};

std::map<std::string, Room> rooms_by_old_folder(const Sides& sides) {
  const JobFiles before(sides.before);
  std::map<std::string, Room> rooms;
  for (const PathRule& rule : sides.after.paths) {
    if (rule.kind != PathRuleKind::scratch) continue;
    const auto spot = before.follow(rule.path, {});
    const Placement* old =
        spot ? before.tree().grant(spot->place, Access::write, nullptr) : nullptr;
    if (old != nullptr) rooms[old->mount.path].add(rule);
  }
  return rooms;
}

}  // namespace

Changes wider_scratch(const Sides& sides) {
  auto rooms = rooms_by_old_folder(sides);
  Changes changes;
  for (const PathRule& old : sides.before.paths) {
    if (old.kind != PathRuleKind::scratch) continue;
    const auto& [size, files] = rooms[old.path];
    if (sides.binds(old.size.origin) && size.value > old.size.value) {
      changes.push_back({"size of " + old.path,
                         {to_string(old.size.value), old.size.origin},
                         {to_string(size.value), size.origin},
                         fmt::format("write {} in {}", to_string(size.value), old.path)});
    }
    if (sides.binds(old.files.origin) && files.value > old.files.value) {
      changes.push_back({"files of " + old.path,
                         {std::to_string(old.files.value), old.files.origin},
                         {std::to_string(files.value), files.origin},
                         fmt::format("make {} files in {}", files.value, old.path)});
    }
  }
  return changes;
}

}  // namespace policyc::compiler
