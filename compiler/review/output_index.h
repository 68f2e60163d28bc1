// Which of a policy's outputs a file, or another policy's output, falls under.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <unordered_map>

#include "compiler/analysis/pattern_search.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

using Outputs = std::vector<const OutputBlock*>;
using OutputTest = std::function<bool(const OutputBlock&)>;

inline bool any_output(const OutputBlock& /*output*/) { return true; }
bool matches(const OutputBlock& output, std::string_view path);

// The policy must outlive it. Each list is in the policy's order.
class OutputIndex {
 public:
  explicit OutputIndex(const Policy& policy);

  // A pattern may be given for `path`. No pattern has a plain star, so it then stands for a path
  // that as few others match as possible.
  [[nodiscard]] Outputs matching(std::string_view path) const;
  [[nodiscard]] Outputs covering(std::string_view pattern) const;  // as `PatternSet` means it
  [[nodiscard]] Outputs overlapping(const Patterns& patterns) const;
  // A path in every set of `inside` that no `excluded` output matches.
  [[nodiscard]] std::optional<FoundPath> find_outside(std::vector<Patterns> inside,
                                                      const OutputTest& excluded) const;
  // Patterns that match all of an output's paths and more, with only the two ends of each kept.
  // Outputs that differ only between their wildcards give the same object.
  [[nodiscard]] const Patterns& outline_of(const OutputBlock& output) const;

 private:
  [[nodiscard]] Outputs owners_of(const PatternSet::Positions& positions) const;

  PatternSet paths_;
  Outputs owners_;  // of each pattern
  std::set<Patterns> outlines_;
  std::unordered_map<const OutputBlock*, const Patterns*> outline_by_output_;
};

struct Escape {
  FoundPath file;
  const OutputBlock* through;
};

// The new outputs that share files with one old output. Patterns with stars often all overlap, so
// the whole list is made only when those that plainly cover the old output do not settle a
// question.
class Heirs {
 public:
  Heirs(const OutputIndex& outputs, const OutputBlock& old);

  [[nodiscard]] const OutputIndex& outputs() const { return outputs_; }
  [[nodiscard]] const OutputBlock& old() const { return old_; }
  // Those that plainly match all its files.
  [[nodiscard]] Outputs covering() const;
  // Offers them to `accepts`, the most alike first, and gives the one that it accepted, or null.
  const OutputBlock* find(const OutputTest& accepts) const;
  // A file of the old output that can leave through an `open` output, and matches no `strict` one.
  [[nodiscard]] std::optional<Escape> escape_from(const OutputTest& strict,
                                                  const OutputTest& open = any_output) const;

 private:
  const OutputIndex& outputs_;
  const OutputBlock& old_;
  std::vector<Outputs> covers_;  // of each of its patterns
  Outputs nearest_;              // all of those
  mutable std::optional<Outputs> others_;
};

}  // namespace policyc::compiler
