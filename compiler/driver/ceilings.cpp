#include "compiler/driver/ceilings.h"

#include <algorithm>

#include "compiler/driver/named_files.h"
#include "compiler/review/ceiling_links.h"
#include "compiler/review/violations.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::compiler {

// A change could make the name of a revision's ceiling a link to one of its jobs, so there only the
// name itself counts.
bool Ceiling::is_at(const std::string& file) const {
  if (!is_from_revision)
    return real_path(file).value_or(file) == real_path(working_copy).value_or("");
  const auto folder = real_path(parent_path(file));
  return folder && join_path(*folder, base_name(file)) == working_copy;
}

Result<Policy> read_compared(const std::string& file, const FileReader& reader, PolicyRole role,
                             const std::string& called, const ShowDiagnostics& show) {
  LoadedPolicy checked = TRY(check_policy(file, reader, role));
  if (checked.policy) return std::move(*checked.policy);
  if (show) show(checked.diagnostics, checked.sources);
  return fail("{} has no policy that compiles", called);
}

Result<std::vector<Ceiling>> read_ceilings(const std::vector<std::string>& values,
                                           const RootChoice& root, const ShowDiagnostics& show) {
  std::vector<Ceiling> ceilings;
  for (const std::string& value : values) {
    const NamedFile file = TRY(find_named_file(value));
    Policy policy = TRY(read_compared(file.path, file.reader(file.path, root), PolicyRole::compared,
                                      "the ceiling " + value, show));
    TRY(check_links_on_this_host(policy));
    ceilings.push_back(
        {value, std::move(policy), TRY(file.working_copy()), file.revision.has_value()});
  }
  return ceilings;
}

const Ceiling* ceiling_at(const std::string& file, const std::vector<Ceiling>& ceilings) {
  const auto found = std::ranges::find_if(ceilings, [&](auto& one) { return one.is_at(file); });
  return found == ceilings.end() ? nullptr : &*found;
}

Diagnostics check_within_all(const Policy& policy, const std::vector<Ceiling>& ceilings) {
  Diagnostics errors;
  for (const Ceiling& ceiling : ceilings) {
    std::ranges::move(check_within(policy, ceiling.policy, ceilings.size() > 1 ? ceiling.name : ""),
                      std::back_inserter(errors));
  }
  return errors;
}

Result<LoadedPolicy> check_under_ceilings(const std::string& path, const FileReader& reader,
                                          const std::vector<Ceiling>& ceilings) {
  if (ceilings.empty()) return check_policy(path, reader, PolicyRole::job_or_ceiling);
  if (ceiling_at(path, ceilings) != nullptr) return check_policy(path, reader, PolicyRole::ceiling);
  LoadedPolicy loaded = TRY(check_policy(path, reader, PolicyRole::job));
  if (loaded.policy) {
    std::ranges::move(check_within_all(*loaded.policy, ceilings),
                      std::back_inserter(loaded.diagnostics));
  }
  return loaded;
}

}  // namespace policyc::compiler
