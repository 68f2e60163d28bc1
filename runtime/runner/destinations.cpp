#include "runtime/runner/destinations.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "runtime/base/path.h"

namespace policyc::runner {
namespace {

// Is there a file at `path` whose content a write would destroy? A pipe or a device has none.
bool holds_earlier_content(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

std::vector<std::string> missing_folders(std::string folder) {
  std::vector<std::string> missing;
  for (; !path_exists(folder) && folder != parent_path(folder); folder = parent_path(folder))
    missing.push_back(folder);
  return missing;
}

Result<> check_receipt_file(const std::string& path) {
  if (path.empty()) return fail("--receipt names no file");
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) return fail("--receipt {} is a folder", path);
  const bool is_replaced = !exists || S_ISREG(status.st_mode);
  if (access((is_replaced ? parent_path(path) : path).c_str(), W_OK) == 0) return {};
  return fail_errno("cannot write --receipt {}", path);
}

}  // namespace

Result<> Destinations::open(const std::string& job_id, const std::string& attempt) {
  output_ = TRY(supervisor::LogSink::open(options_.stdout_file, STDOUT_FILENO));
  error_ = TRY(supervisor::LogSink::open(options_.stderr_file, STDERR_FILENO));
  if (options_.out) new_folders_ = missing_folders(*options_.out);
  export_place_ =
      TRY(acceptance::choose_export_place(options_.out, options_.home, job_id, attempt));
  for (const auto& file : {options_.stdout_file, options_.stderr_file}) {
    if (file && real_path(parent_path(*file)) == export_place_.folder)
      return fail("{} lies in --out, which is only for the job's outputs", *file);
  }
  return options_.receipt_file ? check_receipt_file(*options_.receipt_file) : Result<>();
}

Result<> Destinations::remove_draft() const {
  return export_place_.draft.empty() ? Result<>() : remove_tree(export_place_.draft);
}

Result<> Destinations::write_paths_tried(const supervisor::Observation& seen,
                                         const Redactor& redactor) const {
  if (!options_.paths_file) return {};
  Json::Array list;
  list.reserve(seen.paths_tried.size());
  for (const auto& [path, use] : seen.paths_tried)
    list.emplace_back(Json::Object{{"path", path}, {"use", use}});
  return replace_file(*options_.paths_file, redactor.masked(canonical_json(list)));
}

bool Destinations::may_take_refusal(const std::string& receipt_file) const {
  const auto place = [](const std::string& path) {
    return real_path(path).value_or(normalise_path(path));
  };
  const bool is_in_out =
      options_.out && is_within(place(parent_path(receipt_file)), place(*options_.out));
  return !is_in_out && !holds_earlier_content(receipt_file);
}

void Destinations::remove_new_folders() const {
  for (const std::string& folder : new_folders_) rmdir(folder.c_str());
}

void Destinations::deliver_remaining_log(supervisor::StopRequests& stop_requests) {
  for (supervisor::LogSink* sink : {&output_, &error_}) {
    while (sink->flush() && sink->is_backed_up() && !stop_requests.check()) {
      pollfd writable{sink->descriptor(), POLLOUT, 0};
      poll(&writable, 1, -1);
    }
  }
}

}  // namespace policyc::runner
