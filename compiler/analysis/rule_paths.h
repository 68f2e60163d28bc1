// The paths of request rules, kept so that a question visits only those that concern it.
#pragma once

#include <string>
#include <vector>

#include "compiler/analysis/pattern_set.h"
#include "compiler/model/network.h"

namespace policyc::compiler {

struct RulePath {
  std::string pattern;  // `written`, or one of its spellings or readings
  std::string written;
  const RequestLine* line;
};

using RuleLines = std::vector<const RequestLine*>;

// The lines must outlive it.
class RulePaths {
 public:
  using Expansion = Patterns (*)(const std::string&);

  // `expand` gives the patterns that stand for a written one. If null, each stands for itself.
  RulePaths(const RuleLines& lines, Expansion expand);

  // One for each path of each line.
  [[nodiscard]] const std::vector<RulePath>& written() const { return written_; }
  // Each that shares a path with `pattern`, in the order of their lines.
  [[nodiscard]] std::vector<const RulePath*> near(const std::string& pattern) const;
  // Does one of them alone match all that `pattern` does? For a plain path, that is exact.
  [[nodiscard]] bool plainly_holds(const std::string& pattern) const;
  // Of spellings: the lines that hold for this path as a `deny` does.
  [[nodiscard]] RuleLines covering(const std::string& path) const;

 private:
  std::vector<RulePath> written_;
  std::vector<RulePath> paths_;
  PatternSet index_{Patterns{}};
};

}  // namespace policyc::compiler
