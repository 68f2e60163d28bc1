#include "runtime/acceptance/torn_outputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

namespace policyc::acceptance {
namespace {

bool changed_after(int folder, const std::string& path, const timespec& moment) {
  struct stat status{};
  const auto file = open_beneath(folder, path, O_PATH);
  return !file || fstat(file->get(), &status) != 0 ||
         std::pair{status.st_ctim.tv_sec, status.st_ctim.tv_nsec} >
             std::pair{moment.tv_sec, moment.tv_nsec};
}

const char* sign_of_tearing(const Interruption& interruption, int folder, const std::string& path) {
  if (interruption.survivors.open_outputs.contains(path)) return "had it open for writing";
  if (changed_after(folder, path, interruption.first_end))
    return "may have been writing it, since it changed after the first process ended";
  if (interruption.survivors.is_incomplete)
    return "could not be examined, and may have been writing it";
  return nullptr;
}

}  // namespace

void reject_torn_files(InspectionReport& report, const Interruption& interruption, int folder) {
  if (!interruption.survivors.any()) return;
  for (InspectedFile& file : report.files) {
    if (file.status == FileStatus::discarded) continue;
    const char* sign = sign_of_tearing(interruption, folder, file.path);
    if (sign == nullptr) continue;
    file.status = FileStatus::rejected;
    file.findings.push_back(fmt::format(
        "a process that was killed after `grace` {}; wait for it, or end it, before the "
        "job exits",
        sign));
    report.postconditions.clear();
  }
}

}  // namespace policyc::acceptance
