// The text of what a job will run, as an approver reads it.
#pragma once

#include <string>

#include "runtime/format/request.h"

namespace policyc::compiler {

struct FileTexts {
  std::string shown;
  std::string left_out;  // a last word on what `shown` lacks; empty if it lacks nothing
};

// Fails if the code on disk is not what the request lists.
Result<FileTexts> read_file_texts(const Request& request, const Bundle& bundle,
                                  const FileLocations& locations);

}  // namespace policyc::compiler
