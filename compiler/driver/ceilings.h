// The ceilings that `--within` names, each a file or `REF:PATH`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/driver/compile.h"
#include "compiler/driver/read_root.h"

namespace policyc::compiler {

struct Ceiling {
  std::string name;  // as it was given
  Policy policy;
  std::string working_copy;  // absolute; for `REF:PATH` it need not exist
  bool is_from_revision = false;

  // Is `file` the working copy, by any of its names?
  [[nodiscard]] bool is_at(const std::string& file) const;
};

using ShowDiagnostics = std::function<void(const Diagnostics&, const Sources&)>;

// A policy that others are held against. If it does not compile, its errors go to `show`.
Result<Policy> read_compared(const std::string& file, const FileReader& reader, PolicyRole role,
                             const std::string& called, const ShowDiagnostics& show);

Result<std::vector<Ceiling>> read_ceilings(const std::vector<std::string>& values,
                                           const RootChoice& root,
                                           const ShowDiagnostics& show = {});

// The ceiling that `file` is the working copy of, or null.
const Ceiling* ceiling_at(const std::string& file, const std::vector<Ceiling>& ceilings);

// What `check_within` finds for each ceiling. Where there are several, each error names its own.
Diagnostics check_within_all(const Policy& policy, const std::vector<Ceiling>& ceilings);

// `check_policy`, and then those errors too, which leave its `policy` there. Whatever is held
// against a ceiling is taken for a job. The working copy of a ceiling is held against none.
Result<LoadedPolicy> check_under_ceilings(const std::string& path, const FileReader& reader,
                                          const std::vector<Ceiling>& ceilings);

}  // namespace policyc::compiler
