// A file or folder that the command line names: on disk, or as `REF:PATH` in a git revision.
#pragma once

#include <optional>
#include <string>

#include "compiler/driver/git_revision.h"

namespace policyc::compiler {

struct NamedFile {
  std::string path;  // in a revision: from the top of the repository
  std::optional<GitRevision> revision{};

  // Where the file is, or would be, on disk. Absolute.
  [[nodiscard]] Result<std::string> working_copy() const;
  // For the policy at `file`, which is `path` or lies beneath it. This must outlive the reader.
  [[nodiscard]] FileReader reader(const std::string& file, const RootChoice& root) const;
};

// A value with a colon names a revision of the working folder's repository, unless it starts with
// `/` or `.`. The disk is not asked, since a change under review could add a file of that name.
Result<NamedFile> find_named_file(const std::string& value);
// As git reads `REF:PATH`, the path is from the top unless it starts with `./` or `../`.
Result<NamedFile> find_in_revision(const std::string& reference, const std::string& path);

// `file` is from the top of the repository. No link on disk has a say in what is read.
FileReader reader_in(const GitRevision& revision, const std::string& file);

}  // namespace policyc::compiler
