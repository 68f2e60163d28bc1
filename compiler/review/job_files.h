// A policy's file system, with what lies behind each path.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/analysis/job_tree.h"

namespace policyc::compiler {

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
