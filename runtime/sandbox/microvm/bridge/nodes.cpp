#include "runtime/sandbox/microvm/bridge/nodes.h"

#include <cerrno>
#include <climits>

namespace policyc::sandbox {

Failure file_error(int code) { return Failure(Error{"", code}); }

std::optional<NodeId> Nodes::find(const NodeName& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

NodeId Nodes::remember(const NodeName& name, mode_t type) {
  const auto known = find(name);
  const NodeId node = known && type_of(*known) == type ? *known : ++last_;
  nodes_[node].type = type;
  add_name(node, name);
  return node;
}

void Nodes::add_name(NodeId node, const NodeName& name) {
  ++nodes_[node].lookups;
  if (find(name) != node) give_name(node, name);
}

void Nodes::give_name(NodeId node, const NodeName& name) {
  remove_name(name);
  nodes_[node].names.push_back(name);
  by_name_[name] = node;
}

void Nodes::forget(NodeId node, std::uint64_t lookups) {
  const auto found = nodes_.find(node);
  if (found == nodes_.end()) return;
  if (lookups < found->second.lookups) {
    found->second.lookups -= lookups;
    return;
  }
  for (const NodeName& name : found->second.names) by_name_.erase(name);
  nodes_.erase(found);
}

void Nodes::remove_name(const NodeName& name) {
  if (const auto node = find(name)) std::erase(nodes_[*node].names, name);
  by_name_.erase(name);
}

void Nodes::rename(const NodeName& from, const NodeName& to, bool is_exchange) {
  const auto moved = find(from);
  const auto replaced = find(to);
  if (moved == replaced) return;
  remove_name(from);
  remove_name(to);
  if (moved) give_name(*moved, to);
  if (replaced && is_exchange) give_name(*replaced, from);
}

bool Nodes::is_readable(NodeId node) const {
  for (int depth = 0; depth < PATH_MAX && node != readable_root; ++depth) {
    const auto found = nodes_.find(node);
    if (found == nodes_.end() || found->second.names.empty()) return false;
    node = found->second.names.front().folder;
  }
  return node == readable_root;
}

Result<std::string> Nodes::path_of(NodeId node) const {
  std::string path;
  while (node != root && node != readable_root) {
    const auto found = nodes_.find(node);
    if (found == nodes_.end() || found->second.names.empty()) return file_error(ENOENT);
    const NodeName& name = found->second.names.front();
    path.insert(0, path.empty() ? name.name : name.name + "/");
    // This also ends a loop of names.
    if (path.size() >= PATH_MAX) return file_error(ENAMETOOLONG);
    node = name.folder;
  }
  return path.empty() ? "." : path;
}

}  // namespace policyc::sandbox
