#include "runtime/request/entry_program.h"

#include <algorithm>

#include "runtime/rules/patterns/pattern.h"
#include "runtime/request/job_view.h"
#include "runtime/request/program_digest.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

// In the order in which they are tried.
Result<std::vector<std::string>> candidates_for(const std::string& word,
                                                const ProcessRules& process) {
  if (word.contains('/')) return std::vector{normalise_path(join_path(process.workdir, word))};
  const auto search_path = process.environment.find("PATH");
  if (search_path == process.environment.end()) {
    return fail("the policy sets no PATH to look `{}` up in; give the program's full path", word);
  }
  std::vector<std::string> candidates;
  for (const std::string_view folder : split(search_path->second, ':')) {
    candidates.push_back(normalise_path(join_path(join_path(process.workdir, folder), word)));
  }
  return candidates;
}

bool may_run(const std::string& path, const ProcessRules& process) {
  return std::ranges::any_of(
      process.run, [&](const std::string& pattern) { return pattern_matches(pattern, path); });
}

Result<Digest> digest_of_program(const std::string& path, const Request& request,
                                 const Bundle& bundle, const std::string& image_root) {
  const ViewedFile file = TRY(view_file(path, bundle.mounts, request, image_root));
  if (!file.mount->executable) {
    return fail("it leads to {}, which no `execute` rule covers", file.path);
  }
  if (!file.has_execute_bit) return fail("{} has no execute bit; `chmod +x` it", file.path);
  if (file.digest) return *file.digest;
  return digest_of_program_file(file.host_path);
}

// For a command of which no candidate matches `run`.
Failure not_allowed(const std::vector<std::string>& candidates, const Request& request,
                    const Bundle& bundle, const std::string& image_root) {
  const auto existing = std::ranges::find_if(candidates, [&](const std::string& path) {
    return view_file(path, bundle.mounts, request, image_root).has_value();
  });
  return fail("the policy does not let `{}` be the entry program; its `run` rules allow {}",
              existing == candidates.end() ? request.command.front() : *existing,
              bundle.process.run.empty() ? "nothing" : join(bundle.process.run, ", "));
}

}  // namespace

Result<EntryProgram> find_entry_program(const Request& request, const Bundle& bundle,
                                        const std::string& image_root) {
  const auto candidates = TRY(candidates_for(request.command.front(), bundle.process));
  std::optional<Error> first_error;
  for (const std::string& path : candidates) {
    if (!may_run(path, bundle.process)) continue;
    const auto digest = within(fmt::format("the job could not start {}", path),
                               digest_of_program(path, request, bundle, image_root));
    if (digest) return EntryProgram{path, *digest};
    if (!first_error) first_error = digest.error();
  }
  if (first_error) return Failure(*first_error);
  return not_allowed(candidates, request, bundle, image_root);
}

}  // namespace policyc
