// A name is resolved one part at a time, and refused at the first step out of the root, so nothing
// outside is even looked at. With `data` a link to `.cache`, "data/token" resolves to
// ".cache/token", and the rules on names judge that. The file is then opened by its resolved path
// with links forbidden, so a link that is swapped in after the judgement only makes the open fail.
#include "compiler/driver/read_root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/links.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

Failure unreadable(const std::string& path, int code) {
  return Failure(Error{fmt::format("cannot read {}: {}", path, std::strerror(code)), code});
}

class Disk final : public FileTree {
 public:
  [[nodiscard]] std::optional<std::string> link_target(const std::string& path) const override {
    return policyc::link_target(AT_FDCWD, path);
  }

  [[nodiscard]] Result<std::string> read(const std::string& path,
                                         const WantedFile& wanted) const override {
    // Opening a device can itself do something, and O_PATH does not open it.
    TRY(open_regular(path, O_PATH, wanted));
    const Fd file = TRY(open_regular(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, wanted));
    return within(wanted.path, read_all(file.get(), wanted.limit));
  }

 private:
  static Result<Fd> open_regular(const std::string& path, int flags, const WantedFile& wanted) {
    auto file = open_resolving(AT_FDCWD, path, flags, 0, RESOLVE_NO_SYMLINKS);
    if (!file) return unreadable(wanted.path, file.error().system_code);
    struct stat status{};
    if (fstat(file->get(), &status) != 0) return unreadable(wanted.path, errno);
    if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", wanted.path);
    return file;
  }
};

bool has_part(const std::string& path, bool (*is_wanted)(std::string_view)) {
  return std::ranges::any_of(split(path, '/'), is_wanted);
}

bool is_dot_name(std::string_view part) {
  return part.starts_with('.') && part != "." && part != "..";
}

bool is_git_name(std::string_view part) { return part == ".git"; }

// A point on the way to a folder that the command line names.
struct Step {
  std::string reached;  // absolute, without links
  std::string rest;     // as written
};

enum class Links : std::uint8_t { go_anywhere, stay_in_their_repository };

// The last step is the folder. A link in a repository may come from the change under review, and
// must not move the root to another place.
Result<std::vector<Step>> steps_to(const std::string& folder, Links links) {
  std::vector<Step> steps{{folder.starts_with('/') ? "/" : TRY(real_path(".")),
                           folder.substr(std::min(folder.find_first_not_of('/'), folder.size()))}};
  while (!steps.back().rest.empty()) {
    const auto [from, rest] = steps.back();
    const std::size_t end = std::min(rest.find('/'), rest.size());
    std::string next = normalise_path(join_path(from, rest.substr(0, end)));
    if (disk().link_target(next)) {
      next = TRY(real_path(next));
      const auto repository = repository_around(from);
      if (links == Links::stay_in_their_repository && repository && !is_within(next, *repository)) {
        return of_kind(
            ErrorKind::link_out_of_repository,
            fail("the folder {} is behind a link that leaves its repository", printable(folder)));
      }
    }
    steps.push_back({next, rest.substr(std::min(rest.find_first_not_of('/', end), rest.size()))});
  }
  return steps;
}

Result<std::string> chosen_root(const std::string& folder) {
  if (const auto opened = open_file(folder, O_PATH | O_DIRECTORY); !opened)
    return fail("--root: {}", opened.error().message);
  return TRY(steps_to(folder, Links::stay_in_their_repository)).back().reached;
}

}  // namespace

const FileTree& disk() {
  static const Disk tree;
  return tree;
}

Result<ReadRoot> ReadRoot::around(const std::string& folder, const RootChoice& choice) {
  const std::vector<Step> steps =
      TRY(steps_to(folder, choice.folder ? Links::go_anywhere : Links::stay_in_their_repository));
  ReadRoot root(Source::policy_folder, steps.back().reached);
  if (choice.folder) {
    root = {Source::option, TRY(chosen_root(*choice.folder))};
  } else if (const auto repository = repository_around(root.path_)) {
    root = {Source::repository, *repository};
  }
  // From where it last enters the root, the way is kept as written: a git revision has its own
  // links there.
  auto entry = steps.end();
  while (entry != steps.begin() && is_within(std::prev(entry)->reached, root.path_)) --entry;
  if (entry == steps.end()) {
    if (choice.may_lie_elsewhere) return around(folder, {});
    return root.outside("the folder " + printable(folder));
  }
  root.start_ = join_path(relative_path(root.path_, entry->reached), entry->rest);
  return root;
}

Failure ReadRoot::outside(const std::string& what) const {
  std::string_view root = "the policy's folder, as there is no git repository";
  if (source_ == Source::option) root = "the folder given as `--root`";
  if (source_ == Source::repository) root = "the git repository";
  return of_kind(ErrorKind::outside_root,
                 fail("{} leads out of the root, which is {}", what, root));
}

Result<std::string> ReadRoot::resolve(const std::string& name, const FileTree& tree) const {
  std::string reached = path_;
  std::vector<std::string> pending;  // the next part is last
  const auto continue_with = [&](const std::string& path) {
    const auto parts = split(path, '/');
    pending.insert(pending.end(), parts.rbegin(), parts.rend());
  };
  continue_with(start_ + "/" + name);
  for (int links = 0; !pending.empty();) {
    const std::string part = std::move(pending.back());
    pending.pop_back();
    if (part.empty() || part == ".") continue;
    std::string next = part == ".." ? parent_path(reached) : join_path(reached, part);
    if (!is_within(next, path_)) return outside(printable(name));
    const auto target = tree.link_target(next);
    if (!target) {
      reached = std::move(next);
    } else if (++links > kernel_link_limit) {
      return unreadable(printable(name), ELOOP);
    } else if (!target->starts_with('/')) {
      continue_with(*target);
    } else if (is_within(*target, path_)) {
      reached = path_;
      continue_with(target->substr(path_.size()));
    } else {
      return outside(printable(name));
    }
  }
  // `check` does not look there, and git keeps its credentials there.
  if (has_part(reached.substr(path_.size()), is_git_name))
    return of_kind(ErrorKind::dot_file, fail("{} is inside `.git`", printable(name)));
  return reached;
}

Result<std::string> ReadRoot::admit(const WantedFile& wanted, const FileTree& tree) const {
  std::string resolved = TRY(resolve(wanted.name, tree));
  if (wanted.frozen_by.empty() && !resolved.ends_with(".policy")) {
    const bool is_link = wanted.name.ends_with(".policy");
    return of_kind(ErrorKind::not_a_policy,
                   fail("{} {} does not end in `.policy`", printable(wanted.path),
                        is_link ? "is a link to a file whose name" : "has a name that"));
  }
  // A bundle tells the standard library's lines by their file's name.
  if (wanted.frozen_by.empty() && wanted.name.starts_with("std.") &&
      !wanted.name.ends_with(".policy")) {
    return of_kind(ErrorKind::not_a_policy,
                   fail("{} is named like a standard module", printable(wanted.path)));
  }
  for (const std::string& policy : wanted.frozen_by) {
    const std::string way = relative_path(TRY(resolve(parent_path(policy), tree)), resolved);
    if (!has_part(way, is_dot_name)) continue;
    const bool is_plain = has_part(wanted.name, is_dot_name);
    return of_kind(ErrorKind::dot_file,
                   fail("{} {} a dot-file or in a dot-folder, so it cannot be frozen into a bundle",
                        printable(wanted.path),
                        is_plain ? "is" : "leads to " + printable(way) + ", which is"));
  }
  return resolved;
}

FileReader reader_for(const std::string& path, const RootChoice& choice, const FileTree& tree) {
  return [root = ReadRoot::around(parent_path(path), choice),
          &tree](const WantedFile& wanted) -> Result<std::string> {
    if (!root) return Failure(root.error());
    const auto resolved = root->admit(wanted, tree);
    if (resolved) return tree.read(*resolved, wanted);
    // A mistyped name is better called missing.
    const bool is_misnamed = resolved.error().kind == ErrorKind::not_a_policy;
    if (is_misnamed && !path_exists(wanted.path)) return unreadable(wanted.path, ENOENT);
    return Failure(resolved.error());
  };
}

FileReader reader_beneath(FileReader reader, std::string folder) {
  return [reader = std::move(reader), folder = std::move(folder)](WantedFile wanted) {
    wanted.name = normalise_path(join_path(folder, wanted.name));
    for (std::string& policy : wanted.frozen_by) policy = normalise_path(join_path(folder, policy));
    return reader(wanted);
  };
}

// Git's own search would also take HEAD, objects/ and refs/ for a repository, and would follow
// `core.worktree`. A change under review can add those.
std::optional<std::string> repository_around(const std::string& folder) {
  for (std::string top = folder;; top = parent_path(top)) {
    if (path_exists(join_path(top, ".git"))) return top;
    if (top == "/") return std::nullopt;
  }
}

std::string relative_path(const std::string& folder, const std::string& path) {
  std::string way = "./";
  std::string shared = folder;
  for (; !is_within(path, shared); shared = parent_path(shared)) way += "../";
  return normalise_path(way + path.substr(shared.size()));
}

}  // namespace policyc::compiler
