// FUSE knows a file by a number. This keeps the names that each number stands for.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::sandbox {

using NodeId = std::uint64_t;

struct NodeName {
  NodeId folder;
  std::string name;
  auto operator<=>(const NodeName&) const = default;
};

class Nodes {
 public:
  // Both stand for the top of the job's tree; see `readable_tree_name`.
  static constexpr NodeId root = 1;
  static constexpr NodeId readable_root = 2;

  [[nodiscard]] std::optional<NodeId> find(const NodeName& name) const;
  [[nodiscard]] mode_t type_of(NodeId node) const { return nodes_.at(node).type; }
  // Each counts as one more look-up. A file of another type than before gets a new number.
  NodeId remember(const NodeName& name, mode_t type);
  void add_name(NodeId node, const NodeName& name);

  void forget(NodeId node, std::uint64_t lookups);
  void remove_name(const NodeName& name);
  void rename(const NodeName& from, const NodeName& to, bool is_exchange);
  // Relative to the root. Fails with ENOENT if it has no name left.
  [[nodiscard]] Result<std::string> path_of(NodeId node) const;
  // Is it beneath `readable_root`?
  [[nodiscard]] bool is_readable(NodeId node) const;

 private:
  struct Node {
    mode_t type = 0;
    std::uint64_t lookups = 0;
    std::vector<NodeName> names{};  // several only after `link`
  };

  void give_name(NodeId node, const NodeName& name);

  std::map<NodeId, Node> nodes_;
  std::map<NodeName, NodeId> by_name_;
  NodeId last_ = readable_root;
};

// For an error that only the guest's kernel will see.
Failure file_error(int code);

}  // namespace policyc::sandbox
