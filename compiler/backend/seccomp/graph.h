// A filter as a graph of decisions. Equal nodes are made once, which is all it takes to share
// returns and argument blocks.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "runtime/rules/syscalls/bpf.h"

namespace policyc::compiler {

// A node's successors always have smaller identifiers.
using NodeId = std::uint32_t;

// Thirty-two bits of seccomp_data, masked.
struct DataWord {
  std::uint32_t offset = 0;
  std::uint32_t mask = ~0U;
  auto operator<=>(const DataWord&) const = default;
};

inline constexpr DataWord number_word{.offset = 0};
inline constexpr DataWord architecture_word{.offset = 4};
inline constexpr std::uint32_t first_argument_offset = 16;

enum class Operation : std::uint8_t { result, equal, at_least, any_bit };

struct Node {
  Operation operation = Operation::result;
  DataWord word{};
  std::uint32_t operand = 0;
  NodeId if_true = 0;
  NodeId if_false = 0;
  auto operator<=>(const Node&) const = default;
};

class Graph {
 public:
  NodeId result(std::uint32_t value) { return add({.operand = value}); }

  NodeId branch(DataWord word, Operation operation, std::uint32_t operand, NodeId if_true,
                NodeId if_false) {
    return if_true == if_false ? if_true : add({operation, word, operand, if_true, if_false});
  }

  const Node& operator[](NodeId id) const { return nodes_[id]; }

 private:
  NodeId add(const Node& node) {
    const auto [entry, is_new] = known_.try_emplace(node, static_cast<NodeId>(nodes_.size()));
    if (is_new) nodes_.push_back(node);
    return entry->second;
  }

  std::vector<Node> nodes_;
  std::map<Node, NodeId> known_;
};

// The instructions of every node that `start` can reach.
BpfProgram assemble(const Graph& graph, NodeId start);

}  // namespace policyc::compiler
