#include "runtime/sandbox/gvisor/installed_runsc.h"

#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/path.h"
#include "runtime/base/process.h"

namespace policyc::sandbox {
namespace {

constexpr Size description_limit = mebibytes(1);
constexpr Duration description_patience = seconds(30);

Result<struct stat> status_of(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return fail_errno("cannot examine {}", path);
  return status;
}

// In a user namespace the host's root has another number, which "/" shows.
Result<> check_owner(const std::string& path, const struct stat& status) {
  const uid_t owner = status.st_uid;
  if (owner == 0 || owner == geteuid() || owner == TRY(status_of("/")).st_uid) return {};
  return with_remedy(fail("{} belongs to user {}, who could replace runsc", path, owner),
                     fmt::format("run `chown root {}`", path));
}

Result<> check_program(const std::string& path) {
  const struct stat status = TRY(status_of(path));
  if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", path);
  if ((status.st_mode & (S_IWGRP | S_IWOTH | S_IXOTH)) != S_IXOTH) {
    return with_remedy(fail("{} has the wrong permissions", path),
                       fmt::format("run `chmod 755 {}`", path));
  }
  return check_owner(path, status);
}

// `path` has no links. In a sticky folder, others cannot replace what is not theirs.
Result<> check_folders_above(std::string path) {
  while (path != "/") {
    path = parent_path(path);
    const struct stat status = TRY(status_of(path));
    TRY(check_owner(path, status));
    const mode_t others = status.st_gid == 0 ? S_IWOTH : S_IWOTH | S_IWGRP;
    if ((status.st_mode & others) != 0 && (status.st_mode & S_ISVTX) == 0) {
      return with_remedy(fail("others may write to {}, and so replace runsc", path),
                         fmt::format("run `chmod go-w {}`", path));
    }
  }
  return {};
}

// Empty if there are none.
Result<std::string> find_helpers(const std::string& runsc) {
  const std::string beside = join_path(parent_path(runsc), runsc_helper_folder);
  if (!path_exists(beside)) return "";
  std::string folder = TRY(real_path(beside));
  const auto names = TRY(list_folder(folder));
  if (names.empty()) return "";
  TRY(check_folders_above(join_path(folder, names.front())));
  for (const std::string& name : names) TRY(check_program(join_path(folder, name)));
  return folder;
}

Result<RunscFlags> flags_for(const std::string& runsc, const std::string& cache_file) {
  const struct stat status = TRY(status_of(runsc));
  const std::string stamp =
      fmt::format("{} {} {} {} {}.{}\n", runsc, status.st_dev, status.st_ino, status.st_size,
                  status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  if (!cache_file.empty()) {
    const std::string kept = read_file(cache_file, description_limit).value_or("");
    // The stamp comes last, so a file that a power cut left short has none.
    if (kept.ends_with(stamp))
      return choose_runsc_flags(kept.substr(0, kept.size() - stamp.size()));
  }
  // runsc lists its flags on standard error.
  const std::string description =
      TRY(capture_program({"/bin/sh", "-c", R"("$0" --version && "$0" flags 2>&1)", runsc}, "",
                          description_patience, "/", description_limit));
  RunscFlags flags = TRY(choose_runsc_flags(description));
  if (!cache_file.empty()) std::ignore = replace_file(cache_file, description + stamp, 0600);
  return flags;
}

}  // namespace

Result<std::string> find_runsc() {
  for (const char* place : {"/usr/local/bin/runsc", "/usr/bin/runsc"}) {
    struct stat status{};
    if (stat(place, &status) != 0 || !S_ISREG(status.st_mode)) continue;
    std::string path = TRY(real_path(place));
    TRY(check_folders_above(TRY(real_path(parent_path(place))) + "/runsc"));
    TRY(check_folders_above(path));
    TRY(check_program(path));
    return path;
  }
  return with_remedy(
      fail("`boundary = gvisor` needs runsc, which is in neither /usr/local/bin nor /usr/bin"),
      "install the package runsc");
}

Result<InstalledRunsc> examine_runsc(const std::string& cache_file) {
  InstalledRunsc runsc{.path = TRY(find_runsc())};
  runsc.helpers = TRY(find_helpers(runsc.path));
  runsc.flags = TRY(within(runsc.path, flags_for(runsc.path, cache_file)));
  if (runsc.flags.needs_helpers && runsc.helpers.empty()) {
    return with_remedy(fail("runsc {} needs its helpers in {}/{}", runsc.flags.version,
                            parent_path(runsc.path), runsc_helper_folder),
                       "install all of gVisor's release archive");
  }
  return runsc;
}

}  // namespace policyc::sandbox
