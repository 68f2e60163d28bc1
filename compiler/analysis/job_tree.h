// A layout as a tree of names, in which paths can be followed as the kernel would follow them.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/analysis/layout.h"

namespace policyc::compiler {

class JobTree {
 public:
  // There is a node for each placement and for each folder above one. The root is node 0.
  struct Node {
    std::map<std::string, std::size_t, std::less<>> children{};
    std::size_t parent = 0;
    const Placement* own = nullptr;  // placed exactly here
    // The nearest placement at or above here, then those that show if optional ones are missing.
    std::vector<const Placement*> visible{};
  };

  // A node, or a path `depth` names beneath it about which the policy says nothing more.
  struct Place {
    std::size_t node = 0;
    std::size_t depth = 0;
  };

  // Points into `placements`, which lists parents first.
  explicit JobTree(const std::vector<Placement>& placements);

  [[nodiscard]] const Node& node(std::size_t index) const { return nodes_[index]; }
  // Follows the policy's links. A loop of links leads nowhere.
  [[nodiscard]] std::optional<Place> follow(std::string_view path, Place from) const;
  // Is it a folder that the runtime makes to hold other things? A job can list it, and no more.
  [[nodiscard]] bool is_bare_folder(Place place) const {
    return place.depth == 0 && nodes_[place.node].visible.empty();
  }
  // A placement that can give `access` at a place, or null. With `only`, no other counts.
  [[nodiscard]] const Placement* grant(Place place, Access access, const Placement* only) const;

 private:
  std::optional<Place> follow(std::string_view path, Place from, int& links_left) const;

  std::vector<Node> nodes_;
};

// A policy's file system, with what lies behind each path.
class JobFiles {
 public:
  struct Spot {
    std::string path = "/";  // with no link in it
    JobTree::Place place{};
  };

  struct Exposure {
    const Placement* by;
    std::vector<const Mount*> missing;  // optional mounts that cover it, unless they are missing
  };

  explicit JobFiles(const Policy& policy);
  JobFiles(const JobFiles&) = delete;
  JobFiles& operator=(const JobFiles&) = delete;

  [[nodiscard]] const std::vector<Placement>& placements() const { return layout_.placements; }
  [[nodiscard]] const JobTree& tree() const { return tree_; }
  // Where a path leads from a folder. A loop of links leads nowhere.
  [[nodiscard]] std::optional<Spot> follow(std::string_view path, const Spot& from) const;
  // The link that is called `name` in a folder, or null.
  [[nodiscard]] const Placement* link_at(const Spot& folder, std::string_view name) const;
  // The mount that shows at a spot, then those that show if optional ones are missing.
  [[nodiscard]] std::vector<const Placement*> visible_at(const Spot& spot) const;
  // The ways in which the job has `access` to a source.
  [[nodiscard]] std::vector<Exposure> exposures(const std::string& source, Access access) const;
  [[nodiscard]] bool is_in_pinned_image(const Mount& mount) const {
    return has_pinned_image_ && mount.kind == MountKind::image;
  }

 private:
  std::optional<Spot> follow(std::string_view path, Spot at, int& links_left) const;

  Layout layout_;
  JobTree tree_;
  bool has_pinned_image_;
  std::multimap<std::string, const Placement*> by_source_;
};

}  // namespace policyc::compiler
