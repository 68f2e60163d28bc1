// Reviews every policy beneath some paths: on its own, against ceilings, and against a revision.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/driver/ceilings.h"
#include "compiler/driver/git_revision.h"

namespace policyc::compiler {

struct ReviewRequest {
  std::vector<std::string> paths;  // files or folders
  RootChoice root{};
  std::vector<Ceiling> ceilings{};
  std::optional<std::string> base{};  // a git revision
  bool wants_meanings = false;        // for signing or honouring an acceptance
};

// Something that a reviewer may accept: a widening, a lifted ceiling, a removed test, a new policy.
struct BaseFinding {
  Diagnostic diagnostic;
  std::string summary;  // says what it is, with no line number
};

// Every span points into `sources`.
struct ReviewedFile {
  std::string path;  // what messages call it
  Sources sources{};
  Diagnostics diagnostics{};  // its own errors and warnings, and what exceeds a ceiling
  std::vector<BaseFinding> against_base{};

  // The rest need a base.
  std::shared_ptr<const GitRevision> base{};
  std::string name_in_repository{};
  std::vector<std::string> files_in_base{};  // absolute: all that its earlier version was read from
  std::map<std::string, std::string> new_texts{};  // of a new policy: each file that it reads
  // Where it has a policy with findings, and meanings are wanted.
  std::optional<Digest> old_meaning{};
  std::optional<Digest> new_meaning{};
};

struct Review {
  std::vector<ReviewedFile> files;  // in the order in which they were found, then the deleted
  std::vector<Error> problems;      // each stands for files that went unchecked
};

// One bad path does not stop the others from being reviewed. It uses all processors.
Review review_policies(const ReviewRequest& request);

}  // namespace policyc::compiler
