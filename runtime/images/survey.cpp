#include "runtime/images/survey.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <map>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/images/record.h"

namespace policyc {
namespace {

class Surveyor {
 public:
  // The status was taken before the content is read, so a change in between spoils the stamp.
  Result<WalkStep> visit(const WalkEntry& entry) {
    if (entry.depth > image_depth_limit || survey.stamps.size() > image_entry_limit ||
        survey.contents.size() > image_contents_limit.bytes) {
      return fail("the tree is too deep or has too many entries");
    }
    const std::string path = "/" + entry.path;
    const struct stat& status = entry.status;
    survey.stamps.push_back({path, stamp_of(status)});
    const std::string what = TRY(within(path, describe_entry(entry.folder, entry.name, status)));
    survey.contents += path + '\0' + what + '\0';
    if (S_ISREG(status.st_mode)) survey.times.push_back({path, status.st_mtim});
    return WalkStep::go_on;
  }

  Survey survey;

 private:
  Result<std::string> describe_entry(int parent, const std::string& name,
                                     const struct stat& status) {
    if (S_ISLNK(status.st_mode)) return "link " + TRY(read_link(parent, name));
    // Copying a home often sets the owner's write bit, which gives a job nothing.
    const mode_t mode = status.st_mode & 07577;
    if (mode != 0555 && mode != 0444) return fail("its mode is {:o}", status.st_mode & 07777);
    if (S_ISDIR(status.st_mode) && mode == 0555) return "folder";
    if (!S_ISREG(status.st_mode)) return fail("it is not a file, a link or an open folder");
    return (mode == 0555 ? "program " : "file ") + to_string(TRY(hash(parent, name, status)));
  }

  // Once for each file, or a million hard links to a large one would never finish.
  Result<Digest> hash(int parent, const std::string& name, const struct stat& status) {
    const auto key = std::pair(status.st_dev, stamp_of(status));
    if (const auto known = linked_.find(key); known != linked_.end()) return known->second;
    const Fd file = TRY(open_beneath(parent, name, O_RDONLY | O_NONBLOCK));
    const Measured measured = TRY(measure_file(file.get(), {largest_quantity}));
    survey.size.bytes += measured.size.bytes;
    if (status.st_nlink > 1) linked_.emplace(key, measured.digest);
    return measured.digest;
  }

  std::map<std::pair<dev_t, std::string>, Digest> linked_;
};

Result<> refuse_tree(const WalkProblem& problem) {
  if (problem.kind == WalkProblem::Kind::cannot_examine) {
    errno = problem.error.system_code;
    return fail_errno("cannot read /{}", problem.path);
  }
  return within("/" + problem.path, Result<>(Failure(problem.error)));
}

std::map<std::string_view, std::string_view> entries_of(std::string_view contents) {
  const auto parts = split(contents, '\0');
  std::map<std::string_view, std::string_view> entries;
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2) entries[parts[i]] = parts[i + 1];
  return entries;
}

}  // namespace

Result<Survey> survey_tree(int root) {
  Surveyor surveyor;
  WalkEntry top{root, ".", "", 0, {}};
  if (fstatat(root, ".", &top.status, 0) != 0) return fail_errno("cannot read /");
  TRY(surveyor.visit(top));
  TRY(walk_tree(
      root, {}, [&](const WalkEntry& entry) { return surveyor.visit(entry); }, refuse_tree));
  return std::move(surveyor.survey);
}

Result<> compare_contents(std::string_view recorded, std::string_view found) {
  if (recorded == found) return {};
  auto now = entries_of(found);
  for (const auto& [path, what] : entries_of(recorded)) {
    const auto entry = now.extract(path);
    if (!entry) return fail("{} is missing", path);
    if (entry.mapped() != what) return fail("{} differs", path);
  }
  if (now.empty()) return fail("the list of contents differs");
  return fail("{} was added", now.begin()->first);
}

std::string times_text(const Survey& survey) {
  std::string text;
  for (const FileTime& file : survey.times) text += fmt::format("{}\n", file.modified.tv_sec);
  return text;
}

Result<std::size_t> restore_times(int root, const Survey& survey, std::string_view recorded) {
  const auto lines = split(recorded, '\n');
  if (lines.size() != survey.times.size() + 1) return fail("its list of times is damaged");
  std::size_t restored = 0;
  for (std::size_t index = 0; index < survey.times.size(); ++index) {
    const auto& [path, modified] = survey.times[index];
    std::array<timespec, 2> times{{{0, UTIME_OMIT}, {}}};
    std::from_chars(lines[index].begin(), lines[index].end(), times[1].tv_sec);
    if (modified.tv_sec == times[1].tv_sec && modified.tv_nsec == 0) continue;
    const Fd file = TRY(open_beneath(root, path.substr(1), O_RDONLY | O_NONBLOCK));
    if (futimens(file.get(), times.data()) != 0)
      return fail_errno("{} has another modification time, which cannot be set back", path);
    ++restored;
  }
  return restored;
}

}  // namespace policyc
