#include "runtime/base/walk.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

using Kind = WalkProblem::Kind;

class Walker {
 public:
  Walker(const WalkLimits& limits, const WalkVisitor& visit, const WalkProblemHandler& on_problem)
      : limits_(limits), visit_(visit), on_problem_(on_problem) {}

  Result<> visit_folder(int folder, const std::string& path, std::size_t depth) {
    if (depth > limits_.depth)
      return report({Kind::too_deep, path, depth, fail("it is too deep").error()});
    const auto names = list_folder(folder);
    if (!names) return report({Kind::cannot_list, path, depth, names.error()});
    const std::string prefix = depth == 0 ? "" : path + '/';
    for (const std::string& name : *names) {
      if (is_stopped_) break;
      if (++entries_ > limits_.entries) {
        return report({Kind::too_many_entries, path, depth,
                       fail("there are more than {} files and folders", limits_.entries).error()});
      }
      TRY(visit_entry({folder, name, prefix + name, depth + 1, {}}));
    }
    return {};
  }

 private:
  Result<> visit_entry(WalkEntry entry) {
    if (fstatat(entry.folder, entry.name.c_str(), &entry.status, AT_SYMLINK_NOFOLLOW) != 0) {
      const Error error = fail_errno("cannot examine {}", entry.path).error();
      return report({Kind::cannot_examine, entry.path, entry.depth, error});
    }
    const WalkStep step = TRY(visit_(entry));
    is_stopped_ = step == WalkStep::stop;
    if (step != WalkStep::go_on || !S_ISDIR(entry.status.st_mode)) return {};
    // It may have become a link since it was examined.
    const auto inner = open_at(entry.folder, entry.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!inner) return report({Kind::cannot_open, entry.path, entry.depth, inner.error()});
    return visit_folder(inner->get(), entry.path, entry.depth);
  }

  [[nodiscard]] Result<> report(const WalkProblem& problem) const {
    return on_problem_ ? on_problem_(problem) : Failure(problem.error);
  }

  WalkLimits limits_;
  const WalkVisitor& visit_;
  const WalkProblemHandler& on_problem_;
  std::size_t entries_ = 0;
  bool is_stopped_ = false;
};

std::string shown(const std::string& path) { return printable(shortened(path, 200)); }

Failure failure_at(const std::string& place, std::string_view cause, PathInError path_in_error) {
  return path_in_error == PathInError::shown ? fail("{}: {}", place, cause) : fail("{}", cause);
}

Result<> refuse_output_tree(const WalkProblem& problem, PathInError path_in_error) {
  const std::string folder = problem.path.empty() ? "" : problem.path + '/';
  const char* reason = std::strerror(problem.error.system_code);
  switch (problem.kind) {
    case Kind::cannot_examine:
    case Kind::cannot_open:
      return failure_at(shown(problem.path) + ": cannot be examined", reason, path_in_error);
    case Kind::cannot_list:
      if (path_in_error == PathInError::left_out) return fail("{}", reason);
      return within("/out/" + shown(folder), Result<>(Failure(problem.error)));
    case Kind::too_deep:
      return failure_at(shown(folder),
                        fmt::format("folders nest more than {} deep", output_depth_limit),
                        path_in_error);
    case Kind::too_many_entries:
      return Failure(problem.error);
  }
  broken_invariant("unknown kind of problem in a walk");
}

}  // namespace

Result<> walk_tree(int top, const WalkLimits& limits, const WalkVisitor& visit,
                   const WalkProblemHandler& on_problem) {
  return Walker(limits, visit, on_problem).visit_folder(top, "", 0);
}

Result<std::vector<FolderEntry>> list_tree(int top, Folders folders, PathInError path_in_error) {
  std::vector<FolderEntry> entries;
  const auto add = [&](const WalkEntry& entry) -> Result<WalkStep> {
    if (entry.path.size() > output_path_limit) {
      return failure_at(shown(entry.path),
                        fmt::format("the path is longer than {} bytes", output_path_limit),
                        path_in_error);
    }
    const struct stat& status = entry.status;
    if (!S_ISDIR(status.st_mode)) {
      const Size size{std::min(static_cast<std::uint64_t>(status.st_size), largest_quantity)};
      entries.push_back({entry.path, status.st_mode, status.st_nlink, size});
    } else if (folders == Folders::listed) {
      entries.push_back({entry.path, status.st_mode, status.st_nlink});
    }
    return WalkStep::go_on;
  };
  TRY(walk_tree(
      top, {output_depth_limit, output_entry_limit}, add,
      [&](const WalkProblem& problem) { return refuse_output_tree(problem, path_in_error); }));
  return entries;
}

}  // namespace policyc
