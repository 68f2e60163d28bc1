// The files that the tests of one file name. A pull request chooses those names, so they are
// inside the root, and have no part beneath it that starts with a dot.
#pragma once

#include <string>

#include "compiler/driver/read_root.h"

namespace policyc::compiler {

class TestFiles {
 public:
  TestFiles(std::string test_file, const RootChoice& root);

  // What messages call it.
  [[nodiscard]] std::string shown(const std::string& name) const;
  // Absolute and without links. It need not exist.
  [[nodiscard]] Result<std::string> resolve(const std::string& name) const;
  // Of something that a job is given, which must exist.
  [[nodiscard]] Result<std::string> resolve_given(const std::string& name) const;
  [[nodiscard]] Result<std::string> read(const std::string& name, Size limit) const;

 private:
  [[nodiscard]] WantedFile wanted(const std::string& name, Size limit) const;

  std::string test_file_;
  Result<ReadRoot> root_;
};

}  // namespace policyc::compiler
