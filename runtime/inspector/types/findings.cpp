#include "runtime/inspector/types/findings.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc::inspector {

constexpr std::size_t max_findings = 10;
constexpr std::size_t max_excerpt = 60;

void add_finding(Findings& findings, std::string_view finding) {
  if (is_full(findings)) return;
  std::string shown = printable(finding);
  if (std::ranges::count(findings, shown) == 0) findings.push_back(std::move(shown));
}

bool is_full(const Findings& findings) { return findings.size() >= max_findings; }

std::string excerpt(std::string_view text) { return "'" + shortened(text, max_excerpt) + "'"; }

}  // namespace policyc::inspector
