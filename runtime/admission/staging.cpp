#include "runtime/admission/staging.h"

#include <sys/stat.h>

#include "runtime/admission/hashed_copy.h"
#include "runtime/support/path.h"
#include "runtime/support/progress.h"

namespace policyc {
namespace {

Result<> copy_checked(const std::vector<std::string>& locations, const ListedFile& file,
                      const Fd& copy) {
  const Fd source = TRY(open_listed_file(locations, file));
  struct stat status{};
  if (fstat(source.get(), &status) != 0) return fail_errno("cannot examine {}", file.name);
  // One answer for a wrong size and a wrong digest: the hint is unsigned, and could name any file.
  if (static_cast<std::uint64_t>(status.st_size) != file.size.bytes ||
      TRY(within(file.name, copy_and_hash(source.get(), file.size, copy.get()))) != file.digest) {
    return fail("{} differs from the file that was approved ({})", file.name,
                to_string(*file.digest));
  }
  return {};
}

Result<> stage_list(const FileList& files, const std::vector<std::string>& locations,
                    const std::string& folder, Sandbox& sandbox) {
  for (const ListedFile& file : files) {
    const std::string path = join_path(folder, file.name);
    if (file.link_target) {
      TRY(sandbox.stage_link(path, *file.link_target));
    } else {
      TRY(copy_checked(locations, file, TRY(sandbox.stage_file(path, file.executable))));
    }
  }
  return {};
}

}  // namespace

Result<> stage_inputs(const Request& request, FileLocations locations, Sandbox& sandbox) {
  for (const auto& [name, files] : request.inputs) {
    TRY(within(fmt::format("input `{}`", name),
               stage_list(files, locations.inputs[name], "/in/" + name, sandbox)));
  }
  return {};
}

Result<> stage_approved_files(const AdmittedJob& job, Sandbox& sandbox) {
  const Progress progress("checking the approved files");
  const FileLocations& locations = job.locations;
  TRY(within("code", stage_list(job.request.code, locations.code, "/code", sandbox)));
  TRY(stage_inputs(job.request, locations, sandbox));
  if (!job.request.standard_input) return {};
  std::vector<std::string> places;
  if (locations.standard_input) places.push_back(*locations.standard_input);
  return within("stdin", copy_checked(places, *job.request.standard_input,
                                      TRY(sandbox.stage_standard_input())));
}

}  // namespace policyc
