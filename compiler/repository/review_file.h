// One file of a review.
#pragma once

#include "compiler/repository/review.h"

namespace policyc::compiler {

struct FileToReview {
  std::string path;
  std::shared_ptr<const GitRevision> base{};
  bool is_deleted = false;
};

// Whether a claim is lost depends on all the other files' tests.
struct FileFindings {
  ReviewedFile file;
  std::vector<TestClaim> claims{};
  std::vector<TestClaim> old_claims{};       // only if the file has changed
  std::vector<std::string> files_on_disk{};  // real paths
  bool stands_alone = true;                  // it names no other file
};

Result<FileFindings> review_file(const FileToReview& wanted, const ReviewRequest& request);

}  // namespace policyc::compiler
