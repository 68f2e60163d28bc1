#include "runtime/staging/staging.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>
#include "runtime/base/path.h"
#include "runtime/base/progress.h"
#include "runtime/base/text.h"
#include "runtime/format/file_pack.h"
#include "runtime/staging/hashed_copy.h"

namespace policyc::staging {
namespace {

constexpr std::size_t files_in_a_batch = 128;
constexpr Size bytes_in_a_batch = kibibytes(512);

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
      sandbox::SmallFile staged{file.name == "." ? folder : join_path(folder, file.name),
                                file.executable};
      if (const auto& time = file.modified) staged.modified = {time->seconds, time->nanoseconds};
      if (file.is_folder) {
        TRY(sandbox_.stage_folder(staged.path));
      } else if (file.link_target) {
        TRY(sandbox_.stage_link(staged.path, *file.link_target));
      } else if (file.size > examined_size_limit) {
        TRY(sandbox_.stage(staged.path, file.executable,
                           [&](int copy) { return copy_checked(finder, file, copy); }));
      } else {
        staged.content = TRY(read_checked(finder, file));
        TRY(add_to_batch(std::move(staged)));
        continue;
      }
      if (staged.modified) times.push_back({std::move(staged.path), *staged.modified});
    }
    TRY(stage_batch());
    // Last, because each new name changes the time of its folder.
    return sandbox_.stage_times(times);
  }

  Result<> stage_inputs(const FileLocations& locations) {
    for (const auto& [name, files] : request_.inputs) {
      const std::string folder = "/in/" + name;
      const std::string context = fmt::format("input `{}`", name);
      TRY(within(context, open_pack(locations, folder)));
      TRY(within(context, stage_list(files, locations.for_input(name), folder)));
    }
    pack_.reset();
    return {};
  }

  Result<> copy_checked(FileFinder& finder, const ListedFile& file, int copy) {
    const std::string name = printable(file.name);
    if (file.size <= examined_size_limit)
      return within(name, write_all(copy, TRY(read_checked(finder, file))));
    const auto digest =
        within(name, copy_and_hash(TRY(open_source(finder, file)).file.get(), file.size, copy));
    return TRY(digest) == file.digest ? Result<>() : differs(file);
  }

 private:
  struct Source {
    Fd file;
    bool is_from_gateway = false;
  };

  Result<> add_to_batch(sandbox::SmallFile file) {
    batch_size_ += file.content.size();
    batch_.push_back(std::move(file));
    return batch_.size() < files_in_a_batch && batch_size_ < bytes_in_a_batch.bytes ? Result<>()
                                                                                    : stage_batch();
  }

  Result<> stage_batch() {
    batch_size_ = 0;
    return batch_.empty() ? Result<>() : sandbox_.stage_small(std::exchange(batch_, {}));
  }

  Result<> open_pack(const FileLocations& locations, const std::string& folder) {
    pack_.reset();
    const auto path = locations.packs.find(folder);
    if (path == locations.packs.end()) return {};
    pack_ = TRY(PackReader::open(path->second));
    if (TRY(check_source(pack_->file(), {}))) return {};
    return fail("only a gateway's own copies may be packed");
  }

  Result<Source> open_source(FileFinder& finder, const ListedFile& file) {
    Source source{TRY(finder.open(file))};
    const std::string name = printable(file.name);
    struct stat status{};
    if (fstat(source.file.get(), &status) != 0) return fail_errno("cannot examine {}", name);
    source.is_from_gateway =
        TRY(within(name + " cannot enter a job", check_source(source.file, status)));
    if (static_cast<std::uint64_t>(status.st_size) != file.size.bytes) return differs(file);
    return source;
  }

  Result<std::string> read_checked(FileFinder& finder, const ListedFile& file) {
    note_progress(file.size);
    if (auto packed = pack_ ? pack_->read(*file.digest) : std::nullopt) {
      if (packed->size() != file.size.bytes || digest_of(*packed) != file.digest)
        return differs(file);
      return std::move(*packed);
    }
    const Source source = TRY(open_source(finder, file));
    const std::string name = printable(file.name);
    std::string content = TRY(within(name, read_all(source.file.get(), file.size)));
    if (digest_of(content) != file.digest) return differs(file);
    if (!source.is_from_gateway)
      TRY(within(name + " cannot enter a job", private_files_.check_content(content)));
    return content;
  }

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
  std::optional<PackReader> pack_;  // of the input that is being staged
  std::vector<sandbox::SmallFile> batch_;
  std::size_t batch_size_ = 0;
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
