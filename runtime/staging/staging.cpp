#include "runtime/staging/staging.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/base/path.h"
#include "runtime/base/progress.h"
#include "runtime/base/text.h"
#include "runtime/staging/hashed_copy.h"

namespace policyc::staging {
namespace {

// One answer for a wrong size and a wrong digest: the hint is unsigned, and could name any file.
Failure differs(const ListedFile& file) {
  return fail("{} differs from the file that was approved ({})", printable(file.name),
              to_string(*file.digest));
}

class Stager {
 public:
  Stager(const Request& request, PrivateFiles private_files, sandbox::Sandbox& sandbox)
      : request_(request), private_files_(std::move(private_files)), sandbox_(sandbox) {}

  Result<> stage_list(const FileList& files, FileFinder finder, const std::string& folder) {
    std::vector<sandbox::StagedTime> times;
    for (const ListedFile& file : files) {
      std::string path = file.name == "." ? folder : join_path(folder, file.name);
      if (file.is_folder) {
        TRY(sandbox_.stage_folder(path));
      } else if (file.link_target) {
        TRY(sandbox_.stage_link(path, *file.link_target));
      } else {
        TRY(sandbox_.stage(path, file.executable,
                           [&](int copy) { return copy_checked(finder, file, copy); }));
      }
      if (const auto& time = file.modified)
        times.push_back({std::move(path), {time->seconds, time->nanoseconds}});
    }
    // Last, because each new name changes the time of its folder.
    return sandbox_.stage_times(times);
  }

  Result<> stage_inputs(const FileLocations& locations) {
    for (const auto& [name, files] : request_.inputs) {
      TRY(within(fmt::format("input `{}`", name),
                 stage_list(files, locations.for_input(name), "/in/" + name)));
    }
    return {};
  }

  Result<> copy_checked(FileFinder& finder, const ListedFile& file, int copy) {
    const Fd source = TRY(finder.open(file));
    const std::string name = printable(file.name);
    struct stat status{};
    if (fstat(source.get(), &status) != 0) return fail_errno("cannot examine {}", name);
    const std::string context = name + " cannot enter a job";
    const bool is_from_gateway = TRY(within(context, check_source(source, status)));
    if (static_cast<std::uint64_t>(status.st_size) != file.size.bytes) return differs(file);
    if (is_from_gateway || file.size > examined_size_limit) {
      const auto digest = within(name, copy_and_hash(source.get(), file.size, copy));
      return TRY(digest) == file.digest ? Result<>() : differs(file);
    }
    const std::string content = TRY(within(name, read_all(source.get(), file.size)));
    if (digest_of(content) != file.digest) return differs(file);
    TRY(within(context, private_files_.check_content(content)));
    return within(name, write_all(copy, content));
  }

 private:
  // True for the copy that a gateway made for this very job, which lies in the home. The gateway
  // has examined what it took from folders. The rest are its caller's own bytes, and comparing
  // those with the secrets would let the caller test guesses.
  Result<bool> check_source(const Fd& source, const struct stat& status) {
    const std::string path = TRY(read_link(AT_FDCWD, descriptor_path(source.get())));
    const Result<> place = private_files_.check_place(path);
    if (!place && path.contains("/jobs/" + request_.job_id + "/files/")) return true;
    TRY(place);
    TRY(private_files_.check_identity(status));
    return false;
  }

  const Request& request_;
  PrivateFiles private_files_;
  sandbox::Sandbox& sandbox_;
};

}  // namespace

Result<> stage_inputs(const Request& request, const FileLocations& locations,
                      sandbox::Sandbox& sandbox) {
  // These bytes have entered the job already.
  return Stager(request, {}, sandbox).stage_inputs(locations);
}

// The execute bit does nothing unless the policy says `execute "/code"`.
Result<> stage_frozen_code(const std::vector<FrozenFile>& code, sandbox::Sandbox& sandbox) {
  for (const FrozenFile& file : code) {
    TRY(sandbox.stage("/code/" + file.name, true,
                      [&](int copy) { return write_all(copy, file.content); }));
  }
  return {};
}

Result<> stage_approved_files(const admission::AdmittedJob& job, sandbox::Sandbox& sandbox) {
  const Progress progress("checking the approved files");
  const FileLocations& locations = job.locations;
  Stager stager(job.request, job.private_files, sandbox);
  const std::vector<FrozenFile>& frozen = job.bundle.process.code;
  TRY(within("code", frozen.empty()
                         ? stager.stage_list(job.request.code, locations.for_code(), "/code")
                         : stage_frozen_code(frozen, sandbox)));
  TRY(stager.stage_inputs(locations));
  if (!job.request.standard_input) return {};
  FileFinder finder = locations.for_standard_input();
  return within("stdin", sandbox.stage_standard_input([&](int copy) {
    return stager.copy_checked(finder, *job.request.standard_input, copy);
  }));
}

}  // namespace policyc::staging
