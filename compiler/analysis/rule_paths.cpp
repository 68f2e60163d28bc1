#include "compiler/analysis/rule_paths.h"

#include "compiler/analysis/request_spellings.h"
#include "runtime/rules/network/decision.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {

RulePaths::RulePaths(const RuleLines& lines, Expansion expand) {
  Patterns patterns;
  for (const RequestLine* line : lines) {
    for (const std::string& written : line->paths) {
      written_.push_back({written, written, line});
      for (std::string& pattern : expand != nullptr ? expand(written) : Patterns{written}) {
        paths_.push_back({pattern, written, line});
        patterns.push_back(std::move(pattern));
      }
    }
  }
  index_ = PatternSet(std::move(patterns));
}

std::vector<const RulePath*> RulePaths::near(const std::string& pattern) const {
  std::vector<const RulePath*> found;
  for (const std::size_t position :
       has_wildcard(pattern) ? index_.overlapping(pattern) : index_.matching(pattern))
    found.push_back(&paths_[position]);
  return found;
}

bool RulePaths::plainly_holds(const std::string& pattern) const {
  return !index_.covering(pattern).empty();
}

RuleLines RulePaths::covering(const std::string& path) const {
  RuleLines lines;
  if (paths_.empty()) return lines;
  for (const std::string& reading : readings_of(path)) {
    for (const RulePath* each : near(reading)) {
      if (deny_matches({each->written}, path)) lines.push_back(each->line);
    }
  }
  return lines;
}

}  // namespace policyc::compiler
