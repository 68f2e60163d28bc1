// Graph → instructions. A decision takes up to three, and a jump enters as late as it can:
//
//   ld  [24]       from a decision on another word
//   and 0xf        from a decision on the same word, unmasked
//   jeq 1, …       from a decision on the same word and mask
//
// The program is written backwards, so each target's distance is known when a jump to it is
// written. A target beyond a jump's reach gets a relay: a copy of a return, or else a `ja`.
#include <linux/filter.h>

#include <algorithm>
#include <array>

#include "compiler/backend/seccomp/graph.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t longest_jump = 255;

enum Entry : std::uint8_t { at_load, at_mask, at_jump, entry_count };

Entry entry_to(const Node& target, DataWord loaded) {
  if (target.operation == Operation::result || target.word == loaded) return at_jump;
  return loaded == DataWord{.offset = target.word.offset} ? at_mask : at_load;
}

std::uint16_t jump_code(Operation operation) {
  if (operation == Operation::equal) return BPF_JMP | BPF_JEQ | BPF_K;
  if (operation == Operation::at_least) return BPF_JMP | BPF_JGE | BPF_K;
  return BPF_JMP | BPF_JSET | BPF_K;
}

class Assembler {
 public:
  Assembler(const Graph& graph, NodeId start)
      : graph_(graph), earliest_entry_(start + 1, entry_count), places_(start + 1) {
    find_entries(start);
  }

  BpfProgram run() {
    for (NodeId id = 0; id < places_.size(); ++id) {
      if (earliest_entry_[id] != entry_count) write_node(id);
    }
    return {backwards_.rbegin(), backwards_.rend()};
  }

 private:
  // An index into `backwards_`.
  using Place = std::size_t;

  void find_entries(NodeId start) {
    earliest_entry_[start] = at_load;
    for (NodeId id = start + 1; id-- > 0;) {
      const Node& node = graph_[id];
      if (earliest_entry_[id] == entry_count || node.operation == Operation::result) continue;
      for (const NodeId target : {node.if_true, node.if_false}) {
        earliest_entry_[target] =
            std::min(earliest_entry_[target], entry_to(graph_[target], node.word));
      }
    }
  }

  void write_node(NodeId id) {
    const Node& node = graph_[id];
    if (node.operation == Operation::result) {
      places_[id][at_jump] = write({.code = BPF_RET | BPF_K, .operand = node.operand});
      return;
    }
    places_[id][at_jump] = write_jump(node);
    if (earliest_entry_[id] <= at_mask && node.word.mask != ~0U) {
      places_[id][at_mask] = write({.code = BPF_ALU | BPF_AND | BPF_K, .operand = node.word.mask});
    }
    if (earliest_entry_[id] == at_load) {
      places_[id][at_load] = write({.code = BPF_LD | BPF_W | BPF_ABS, .operand = node.word.offset});
    }
  }

  Place write_jump(const Node& node) {
    Place& if_true = places_[node.if_true][entry_to(graph_[node.if_true], node.word)];
    Place& if_false = places_[node.if_false][entry_to(graph_[node.if_false], node.word)];
    // A relay for one target can push the other out of reach. Later jumps reuse the relays.
    while (distance_to(std::min(if_true, if_false)) > longest_jump) {
      Place& farther = if_true < if_false ? if_true : if_false;
      farther = write_relay(farther);
    }
    return write({jump_code(node.operation), static_cast<std::uint8_t>(distance_to(if_true)),
                  static_cast<std::uint8_t>(distance_to(if_false)), node.operand});
  }

  Place write_relay(Place target) {
    const BpfInstruction there = backwards_[target];
    if (there.code == (BPF_RET | BPF_K)) return write(there);
    // A relay to a relay goes straight to the end of the chain.
    if (there.code == (BPF_JMP | BPF_JA)) target -= there.operand + 1;
    return write(
        {.code = BPF_JMP | BPF_JA, .operand = static_cast<std::uint32_t>(distance_to(target))});
  }

  // From the instruction that is written next.
  [[nodiscard]] std::size_t distance_to(Place target) const {
    return backwards_.size() - target - 1;
  }

  Place write(BpfInstruction instruction) {
    backwards_.push_back(instruction);
    return backwards_.size() - 1;
  }

  const Graph& graph_;
  std::vector<Entry> earliest_entry_;  // entry_count for a node that nothing reaches
  std::vector<std::array<Place, entry_count>> places_;
  BpfProgram backwards_;
};

}  // namespace

BpfProgram assemble(const Graph& graph, NodeId start) { return Assembler(graph, start).run(); }

}  // namespace policyc::compiler
