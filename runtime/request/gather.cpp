#include "runtime/request/gather.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/request/credential_files.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc {
namespace {

// A file replaced by a pipe or a terminal after we looked at it must not hold us up.
constexpr int reading_flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;

Result<struct stat> status_at(int folder, const std::string& name, int flags,
                              const std::string& shown) {
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, flags) != 0)
    return fail_errno("cannot read {}", shown);
  return status;
}

Failure not_regular(const std::string& shown) {
  return fail("{} is a pipe, socket or device; only regular files can be approved", shown);
}

// One entry of an open folder, or a file that the user named.
struct Entry {
  int folder;
  std::string base_name;
  std::string listed_name;
  std::string shown;      // the path as the user would write it
  std::string path;       // with the links of its folder resolved
  bool is_named = false;  // by the user, and not merely found in a folder
};

Result<> unless_private(const Entry& entry, const Result<>& checked) {
  if (checked) return {};
  return fail("{} cannot enter a job: {}{}", entry.shown, checked.error().message,
              entry.is_named ? "" : "; move it out of the folder, or name a folder without it");
}

class Gatherer {
 public:
  explicit Gatherer(const GatherRules& rules)
      : rules_(&rules), credentials_(rules.patterns, rules.private_files) {}

  Result<> add_path(const std::string& path) {
    const struct stat status = TRY(status_at(AT_FDCWD, path, 0, path));
    if (S_ISDIR(status.st_mode)) {
      const std::string real = TRY(real_path(path));
      gathered_.locations.push_back(real);
      credentials_.enter_chosen_folder(real);
      return add_folder(path, real);
    }
    if (!S_ISREG(status.st_mode)) return not_regular(path);
    const std::string name = base_name(path);
    if (!rules_->matches(name)) {
      return fail("{} does not match the policy's `files`, {}", path,
                  join(rules_->patterns, " or "));
    }
    const std::string folder = TRY(real_path(parent_path(path)));
    const std::string target = TRY(real_path(path));
    if (!is_within(target, folder)) {
      return fail("{} is a link that leaves its folder; if you mean {}, name that", path, target);
    }
    gathered_.locations.push_back(join_path(folder, name));
    const Entry entry{AT_FDCWD, name, name, path, target, true};
    TRY(check_place(entry));
    return add_file(TRY(open_file(target, reading_flags)), entry);
  }

  Result<Gathered> finish() {
    const auto aliases = credentials_.leave_out_aliases();
    std::erase_if(gathered_.files, [&](const auto& file) { return aliases.contains(file.name); });
    std::ranges::sort(gathered_.files, {}, &ListedFile::name);
    TRY(check_file_list(gathered_.files));
    gathered_.credentials_note = credentials_.note();
    return std::move(gathered_);
  }

 private:
  // `shown` is how the user wrote the folder that is at `real`.
  Result<> add_folder(const std::string& shown, const std::string& real) {
    const auto shown_as = [&](const std::string& name) {
      return name.empty() ? shown : join_path(shown, name);
    };
    const auto visit = [&](const WalkEntry& found) -> Result<WalkStep> {
      if (S_ISDIR(found.status.st_mode)) return WalkStep::go_on;
      TRY(add_entry(
          {found.folder, found.name, found.path, shown_as(found.path), join_path(real, found.path)},
          found.status));
      return WalkStep::go_on;
    };
    const auto on_problem = [&](const WalkProblem& problem) -> Result<> {
      using enum WalkProblem::Kind;
      const std::string place = shown_as(problem.path);
      if (problem.kind == too_deep)
        return fail("{} is more than {} folders deep", place, gathered_depth_limit);
      if (problem.kind == cannot_examine) {
        errno = problem.error.system_code;
        return fail_errno("cannot read {}", place);
      }
      if (problem.kind == cannot_open && !rules_->can_match_beneath(problem.depth)) return {};
      return within(place, Result<>(Failure(problem.error)));
    };
    const Fd top = TRY(open_file(real, O_RDONLY | O_DIRECTORY));
    return walk_tree(top.get(), {.depth = gathered_depth_limit}, visit, on_problem);
  }

  Result<> add_entry(const Entry& entry, const struct stat& status) {
    if (!rules_->matches(entry.listed_name)) {
      if (gathered_.skipped++ == 0) gathered_.first_skipped = entry.listed_name;
      return {};
    }
    TRY(check_place(entry));
    if (is_examining() && credentials_.leaves_out_by_name(entry.path, entry.listed_name)) return {};
    if (S_ISLNK(status.st_mode)) return add_link(entry);
    if (!S_ISREG(status.st_mode)) return not_regular(entry.shown);
    const Fd file = TRY(
        within(entry.shown, open_at(entry.folder, entry.base_name, reading_flags | O_NOFOLLOW)));
    return add_file(file, entry);
  }

  [[nodiscard]] bool is_examining() const { return rules_->private_files != nullptr; }

  [[nodiscard]] Result<> check_place(const Entry& entry) const {
    if (!is_examining()) return {};
    return unless_private(entry, rules_->private_files->check_place(entry.path));
  }

  Result<bool> is_taken(const Fd& file, const struct stat& status, const Entry& entry) {
    if (!is_examining()) return true;
    TRY(unless_private(entry, rules_->private_files->check_identity(status)));
    const auto content = TRY(within(
        entry.shown, read_to_examine(file.get(), {static_cast<std::uint64_t>(status.st_size)})));
    if (content) TRY(unless_private(entry, rules_->private_files->check_content(*content)));
    return entry.is_named ||
           !credentials_.leaves_out_by_content(entry.path, entry.listed_name, content);
  }

  // This catches the plain cases, to name the link's place. `finish` judges chains of links.
  Result<> add_link(const Entry& entry) {
    TRY(claim_name(entry.listed_name, entry.shown));
    const std::string target = TRY(read_link(entry.folder, entry.base_name));
    const std::string reached = normalise_path(join_path(parent_path(entry.listed_name), target));
    if (target.starts_with('/') || is_within(reached, "..")) {
      return fail(
          "{} is a link to {}, which for the job is outside its folder; copy the file in, or make "
          "the link relative",
          entry.shown, target);
    }
    gathered_.files.push_back({.name = entry.listed_name, .link_target = target});
    return {};
  }

  Result<> add_file(const Fd& file, const Entry& entry) {
    const std::string& name = entry.listed_name;
    const std::string& shown = entry.shown;
    const struct stat status = TRY(status_at(file.get(), "", AT_EMPTY_PATH, shown));
    if (!S_ISREG(status.st_mode)) return not_regular(shown);
    if (!TRY(is_taken(file, status, entry))) return {};
    TRY(claim_name(name, shown));
    const Size size{static_cast<std::uint64_t>(status.st_size)};
    total_.bytes += size.bytes;
    if (total_ > rules_->size) {
      return fail("with {} it comes to {}, but the policy's `{}` is {}", shown, to_string(total_),
                  rules_->size_setting, to_string(rules_->size));
    }
    const Measured measured = TRY(within(shown, measure_file(file.get(), {size.bytes + 1})));
    if (measured.size != size) return fail("{} changed while it was being read", shown);
    gathered_.files.push_back({.name = name,
                               .size = size,
                               .executable = (status.st_mode & S_IXUSR) != 0,
                               .digest = measured.digest});
    return {};
  }

  Result<> claim_name(const std::string& name, const std::string& shown) {
    const auto [earlier, is_new] = shown_by_name_.emplace(name, shown);
    if (!is_new) {
      return fail("{} and {} would both be called {} in the job; rename one", earlier->second,
                  shown, name);
    }
    const std::uint64_t most = std::min<std::uint64_t>(rules_->most_files, listed_file_limit);
    if (shown_by_name_.size() > most) {
      return fail("{} is one too many: the `count` can be at most {}; name fewer files", shown,
                  most);
    }
    return {};
  }

  const GatherRules* rules_;
  CredentialFilter credentials_;
  Gathered gathered_;
  Size total_;
  std::map<std::string, std::string> shown_by_name_;
};

}  // namespace

bool GatherRules::matches(const std::string& name) const {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return pattern_matches_any_extension_case(pattern, name);
  });
}

// Without `**`, nothing deeper than the longest pattern can match.
bool GatherRules::can_match_beneath(std::size_t depth) const {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return pattern.contains("**") || split(pattern, '/').size() > depth;
  });
}

Result<Gathered> gather_files(const std::vector<std::string>& paths, const GatherRules& rules) {
  Gatherer gatherer(rules);
  for (const std::string& path : paths) TRY(gatherer.add_path(path));
  return gatherer.finish();
}

Result<Gathered> gather_one_file(const std::string& path, Size limit, std::string_view setting,
                                 PrivateFiles* private_files) {
  const struct stat status = TRY(status_at(AT_FDCWD, path, 0, path));
  if (S_ISDIR(status.st_mode)) return fail("{} is a folder, not a file", path);
  if (!S_ISREG(status.st_mode)) return not_regular(path);
  return gather_files({TRY(real_path(path))}, {.patterns = {"*"},
                                               .most_files = 1,
                                               .size = limit,
                                               .size_setting = setting,
                                               .private_files = private_files});
}

}  // namespace policyc
