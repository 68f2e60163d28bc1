// A folder being filled from tar archives. Links resolve as if it were the root.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/images/unpacker/archive_reader.h"

namespace policyc::unpacker {

class Tree {
 public:
  // `name` is a new folder in the current one.
  static Result<Tree> create(const std::string& name, Size limit);

  [[nodiscard]] int root() const { return root_.get(); }
  // Removes what a layer hides of those below it. This comes before the layer is extracted, so
  // that the order of its members makes no difference.
  Result<> apply_whiteouts(ArchiveReader& layer);
  Result<> extract(ArchiveReader& archive);

 private:
  enum class Missing : std::uint8_t { fail, create };

  Tree(std::string name, Fd root, Size limit);
  Result<std::string> resolve_folder(const std::string& path, Missing missing);
  Result<> hide_lower(const TarMember& member, std::vector<std::string>& behind_links);
  Result<> clear_way_for_folder(std::string path, bool is_listed);
  Result<> apply_whiteout(const std::string& path);
  Result<> place(const TarMember& member, ArchiveReader& archive);
  Result<> place_hard_link(const TarMember& member, int folder, const std::string& name);
  Result<> make_folder(const std::string& parent, const std::string& name);
  Result<> remove(const std::string& folder, const std::string& name);
  Result<> count_entry();

  std::string name_;
  Fd root_;
  Allowance allowance_;
  std::size_t entries_ = 0;
  std::set<std::string> left_out_;
  // While whiteouts are applied: the lower links and folders that give way to something else.
  std::set<std::string> replaced_;
};

}  // namespace policyc::unpacker
