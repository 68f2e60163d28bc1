#include "compiler/driver/named_files.h"

#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::compiler {

Result<std::string> NamedFile::working_copy() const {
  return normalise_path(join_path(revision ? revision->top() : TRY(real_path(".")), path));
}

FileReader NamedFile::reader(const std::string& file, const RootChoice& root) const {
  return revision ? reader_in(*revision, file) : reader_for(file, root);
}

Result<NamedFile> find_in_revision(const std::string& reference, const std::string& path) {
  const std::string here = TRY(real_path("."));
  const auto top = repository_around(here);
  if (!top) {
    return fail(
        "`{0}:{1}` names a git revision, and there is no repository here; for a file, "
        "write `./{0}:{1}`",
        reference, path);
  }
  const bool is_from_here = path == "." || path.starts_with("./") || path.starts_with("../");
  const std::string place = normalise_path(join_path(is_from_here ? here : *top, path));
  if (!is_within(place, *top)) return fail("{} is outside the repository", path);
  return NamedFile{relative_path(*top, place), TRY(GitRevision::find(*top, reference))};
}

Result<NamedFile> find_named_file(const std::string& value) {
  const std::size_t colon = value.find(':');
  if (colon == std::string::npos || value.starts_with('/') || value.starts_with('.'))
    return NamedFile{value};
  if (colon == 0) return fail("`{}` has no git revision before its colon", value);
  return find_in_revision(value.substr(0, colon), value.substr(colon + 1));
}

FileReader reader_in(const GitRevision& revision, const std::string& file) {
  return reader_beneath(
      reader_for(join_path(revision.top(), base_name(file)), revision.root(), revision),
      parent_path(file));
}

}  // namespace policyc::compiler
