#include "compiler/review/job_files.h"

#include "runtime/base/links.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {

JobFiles::JobFiles(const Policy& policy)
    : layout_(lay_out(policy)),
      tree_(layout_.placements),
      has_pinned_image_(policy.image.value == ImageKind::pinned) {
  for (const Placement& placement : layout_.placements) {
    if (has_source(placement.mount)) by_source_.emplace(placement.mount.source, &placement);
  }
}

std::optional<JobFiles::Spot> JobFiles::follow(std::string_view path, const Spot& from) const {
  int links_left = kernel_link_limit;
  return follow(path, from, links_left);
}

std::optional<JobFiles::Spot> JobFiles::follow(std::string_view path, Spot at,
                                               int& links_left) const {
  if (path.starts_with('/')) at = {};
  for (const std::string_view name : split(path, '/')) {
    const Placement* link = link_at(at, name);
    if (link == nullptr) {
      at = {normalise_path(join_path(at.path, name)), *tree_.follow(name, at.place)};
      continue;
    }
    auto target = --links_left < 0 ? std::nullopt : follow(link->mount.source, at, links_left);
    if (!target) return std::nullopt;
    at = std::move(*target);
  }
  return at;
}

const Placement* JobFiles::link_at(const Spot& folder, std::string_view name) const {
  const auto& children = tree_.node(folder.place.node).children;
  const auto child = children.find(name);
  if (folder.place.depth > 0 || child == children.end()) return nullptr;
  const Placement* own = tree_.node(child->second).own;
  return own != nullptr && own->mount.kind == MountKind::link ? own : nullptr;
}

std::vector<const Placement*> JobFiles::visible_at(const Spot& spot) const {
  return tree_.node(spot.place.node).visible;
}

std::vector<JobFiles::Exposure> JobFiles::exposures(const std::string& source,
                                                    Access access) const {
  std::vector<Exposure> found;
  for (std::string folder = source;; folder = parent_path(folder)) {
    for (auto [entry, end] = by_source_.equal_range(folder); entry != end; ++entry) {
      const Placement* placement = entry->second;
      const auto place = tree_.follow(rebased_path(source, folder, placement->mount.path), {});
      if (!place || tree_.grant(*place, access, placement) == nullptr) continue;
      Exposure& exposure = found.emplace_back(placement);
      for (const Placement* over : tree_.node(place->node).visible) {
        if (over == placement) break;
        exposure.missing.push_back(&over->mount);
      }
    }
    if (folder == "/") return found;
  }
}

}  // namespace policyc::compiler
