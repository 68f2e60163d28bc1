// Folders of expected exports. Only files' names and bytes count, as they do in git.
#pragma once

#include <string>
#include <vector>

#include "compiler/model/policy.h"

namespace policyc::compiler {

// A folder that does not exist is empty.
struct GoldenFolder {
  std::string path;   // absolute, and without links
  std::string shown;  // what messages call it
};

// A printable line for each difference.
Result<std::vector<std::string>> compare_golden(const GoldenFolder& golden,
                                                const std::string& exports);

// Gives a note for each thing that it did. It refuses a folder that holds anything which `outputs`
// could not have put there, and keeps a copy of each file that it takes away.
Result<std::vector<std::string>> update_golden(const GoldenFolder& golden,
                                               const std::string& exports,
                                               const std::vector<OutputBlock>& outputs);

}  // namespace policyc::compiler
