// A review as a list for people, in which an edit to a shared file stands once.
#pragma once

#include "compiler/repository/review.h"

namespace policyc::compiler {

struct ListedFinding {
  const ReviewedFile* file;  // the first that has it, whose sources its spans point into
  Diagnostic diagnostic;     // with notes that name the policies, if it is in none of them
  std::vector<std::string> policies;
};

std::vector<ListedFinding> list_findings(const Review& review);

}  // namespace policyc::compiler
