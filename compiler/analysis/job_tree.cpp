#include "compiler/analysis/job_tree.h"

#include "runtime/base/links.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

bool is_single_file(MountKind kind) {
  return kind == MountKind::device || kind == MountKind::generated;
}

// A missing optional mount covers nothing, unless `outer` would be missing the very same file.
bool always_covers(const Mount& inner, const Mount& outer) {
  if (!inner.optional || inner.kind == MountKind::hidden) return true;
  return inner.kind == outer.kind && inner.source == source_at(outer, inner.path);
}

}  // namespace

JobTree::JobTree(const std::vector<Placement>& placements) : nodes_(1) {
  for (const Placement& placement : placements) {
    std::size_t at = 0;
    for (const std::string_view name : split(placement.mount.path, '/')) {
      if (name.empty()) continue;
      const auto [child, is_new] = nodes_[at].children.emplace(name, nodes_.size());
      const std::size_t next = child->second;
      if (is_new) nodes_.push_back({.parent = at, .visible = nodes_[at].visible});
      at = next;
    }
    Node& node = nodes_[at];
    node.own = &placement;
    std::erase_if(node.visible, [&](const Placement* outer) {
      return always_covers(placement.mount, outer->mount);
    });
    node.visible.insert(node.visible.begin(), &placement);
    if (at != 0) continue;
    for (const std::string_view name : own_root_folders) {
      nodes_[0].children.emplace(name, nodes_.size());
      nodes_.emplace_back();
    }
  }
}

std::optional<JobTree::Place> JobTree::follow(std::string_view path, Place from) const {
  int links_left = kernel_link_limit;
  return follow(path, from, links_left);
}

std::optional<JobTree::Place> JobTree::follow(std::string_view path, Place from,
                                              int& links_left) const {
  Place at = path.starts_with('/') ? Place{} : from;
  for (const std::string_view name : split(path, '/')) {
    if (name.empty() || name == ".") continue;
    const Node& here = nodes_[at.node];
    if (name == "..") {
      at = at.depth > 0 ? Place{at.node, at.depth - 1} : Place{here.parent};
      continue;
    }
    const auto child = at.depth > 0 ? here.children.end() : here.children.find(name);
    if (child == here.children.end()) {
      ++at.depth;
      continue;
    }
    const Placement* own = nodes_[child->second].own;
    if (own == nullptr || own->mount.kind != MountKind::link) {
      at = {child->second};
      continue;
    }
    const auto target = --links_left < 0 ? std::nullopt : follow(own->mount.source, at, links_left);
    if (!target) return std::nullopt;
    at = *target;
  }
  return at;
}

const Placement* JobTree::grant(Place place, Access access, const Placement* only) const {
  for (const Placement* placement : nodes_[place.node].visible) {
    const bool exists = place.depth == 0 || !is_single_file(placement->mount.kind);
    if (exists && gives(placement->mount, access) && (only == nullptr || only == placement)) {
      return placement;
    }
  }
  return nullptr;
}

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
