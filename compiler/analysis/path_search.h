// Does any path that matches a pattern get some access? The answers are exact, with an example.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/analysis/job_tree.h"

namespace policyc::compiler {

struct GrantedPath {
  std::string path;
  const Placement* by = nullptr;
};

// The pattern for what `pattern` matches, and everything beneath that.
std::string with_all_beneath(const std::string& pattern);

// Among paths as the job names them, following the policy's links.
std::optional<GrantedPath> find_job_path(const JobTree& tree, std::string_view pattern,
                                         Access access);

// Among the paths in the image or on the host that `placement` brings in and nothing covers.
std::optional<GrantedPath> find_source_path(const JobTree& tree, const Placement& placement,
                                            std::string_view pattern, Access access);

}  // namespace policyc::compiler
