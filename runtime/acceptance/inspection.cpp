#include "runtime/acceptance/inspection.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <tuple>
#include <utility>

#include "runtime/base/text.h"

namespace policyc::acceptance {
namespace {

bool changed_after(int folder, const std::string& path, const timespec& moment) {
  struct stat status{};
  const auto file = open_beneath(folder, path, O_PATH | O_NOFOLLOW);
  return !file || fstat(file->get(), &status) != 0 ||
         std::pair{status.st_ctim.tv_sec, status.st_ctim.tv_nsec} >
             std::pair{moment.tv_sec, moment.tv_nsec};
}

const char* sign_of_tearing(const supervisor::Interruption& interruption, int folder,
                            const std::string& path, const std::string& listed_as) {
  if (interruption.survivors.open_outputs.contains(listed_as)) return "had it open for writing";
  if (changed_after(folder, path, interruption.first_end))
    return "may have been writing it, since it changed after the first process ended";
  if (interruption.survivors.is_incomplete)
    return "could not be examined, and may have been writing it";
  return nullptr;
}

}  // namespace

Result<> Inspector::find() {
  if (!helper_) helper_ = TRY(supervisor::find_helper("inspector"));
  return {};
}

void Inspector::prepare_early() {
  if (helper_) std::ignore = prepare();
}

Result<> Inspector::warm_up() {
  TRY(prepare());
  return session_->sandbox().warm_up("");
}

Result<> Inspector::prepare() {
  if (session_) return {};
  TRY(find());
  session_ = TRY(supervisor_.open_helper({.bundle = helper_->bundle}));
  return {};
}

Result<InspectionReport> Inspector::inspect(const InspectionTask& task, int folder) {
  if (!task.outputs.empty() || !TRY(list_folder(folder)).empty()) return run(task, folder);
  InspectionReport report;
  for (const Postcondition& condition : task.postconditions)
    report.postconditions.push_back(judge(condition, task.facts, {}));
  return report;
}

Result<InspectionReport> Inspector::run(const InspectionTask& task, int folder) {
  const Fd readable = TRY(open_at(folder, ".", O_RDONLY | O_DIRECTORY));
  TRY(prepare());
  const auto session = std::move(session_);
  const supervisor::LoadedCommand command =
      TRY(helper_->load_into(*session, encode_inspection_task(task), readable.get()));
  supervisor::LogSink report;
  supervisor::LogSink complaints;
  const Termination end = TRY(session->run({command, report, complaints})).termination;
  TRY(session->close());
  if (end.reason != EndReason::exited || end.exit_code != 0) {
    const std::string said = shortened(trim(complaints.collected()), 300);
    return fail("{}{}{}", end.detail, said.empty() ? "" : ": ", said);
  }
  return parse_inspection_report(report.collected());
}

std::optional<std::string> why_torn(const supervisor::Interruption& interruption, int folder,
                                    const std::string& path, const std::string& listed_as) {
  if (!interruption.survivors.any()) return std::nullopt;
  const char* sign = sign_of_tearing(interruption, folder, path, listed_as);
  if (sign == nullptr) return std::nullopt;
  return fmt::format(
      "a process that was killed after `grace` {}; wait for it, or end it, before the job exits",
      sign);
}

InspectionReport without_torn_files(InspectionReport report,
                                    const supervisor::Interruption& interruption, int folder,
                                    const std::set<std::string>& own_files) {
  for (InspectedFile& file : report.files) {
    if (file.status == FileStatus::discarded || own_files.contains(file.path)) continue;
    auto finding = why_torn(interruption, folder, file.path, file.path);
    if (!finding) continue;
    file.status = FileStatus::rejected;
    file.findings.push_back(std::move(*finding));
    report.postconditions.clear();
  }
  return report;
}

}  // namespace policyc::acceptance
