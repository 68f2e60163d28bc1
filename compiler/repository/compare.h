// `policyc diff`: two policies or two folders of them, each on disk or in a git revision.
#pragma once

#include "compiler/driver/ceilings.h"
#include "compiler/driver/named_files.h"
#include "compiler/review/diff.h"

namespace policyc::compiler {

struct ComparedSide {
  NamedFile place;
  RootChoice root;

  [[nodiscard]] bool is_folder() const;
};

// A value that is no path, and has no colon, is a revision of the other side's path.
Result<std::pair<NamedFile, NamedFile>> find_sides(const std::string& before,
                                                   const std::string& after);

// With what a change to a ceiling lifts.
PolicyDiff diff_versions(const Policy& before, const Policy& after);

// Policies are paired by their names in the folders. A change that several share stands once, and
// names them all. Fails if any policy does not compile, after giving its errors to `show`.
Result<PolicyDiff> diff_folders(const ComparedSide& before, const ComparedSide& after,
                                const ShowDiagnostics& show);

}  // namespace policyc::compiler
