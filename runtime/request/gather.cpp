#include "runtime/request/gather.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "runtime/base/base64.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/request/ignored_files.h"

namespace policyc {
namespace {

constexpr std::size_t most_git_notes = 5;

Failure forbidden(Failure failure) { return of_kind(ErrorKind::forbidden, std::move(failure)); }

// The system's own message would name a path of the host.
template <typename T>
Result<T> reading(const std::string& shown, Result<T> result) {
  if (result) return result;
  errno = result.error().system_code;
  return proposers_mistake(fail_errno("cannot read {}", shown));
}

Result<struct stat> status_of(const Fd& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot examine a file");
  return status;
}

Failure not_regular(const std::string& shown) {
  return proposers_mistake(
      fail("{} is a pipe, socket or device; only regular files can be approved", shown));
}

std::string joined(const std::string& folder, const std::string& name) {
  return folder == "." ? name : join_path(folder, name);
}

// O_PATH, so that no device or pipe is opened.
Result<FoundFile> describe_named(const Fd& found, const std::string& written) {
  FoundFile file{base_name(written), printable(written),
                 TRY(read_link(AT_FDCWD, descriptor_path(found.get()))), TRY(status_of(found))};
  if (S_ISDIR(file.status.st_mode)) {
    file.name = ".";
  } else if (!S_ISREG(file.status.st_mode)) {
    return not_regular(file.shown);
  }
  return file;
}

Result<> check_named_file(const FoundFile& file, const NameFilter& names) {
  if (!names.matches(file.name)) {
    return proposers_mistake(
        fail("{} does not match the policy's `files`, {}", file.shown, join(names.files, " or ")));
  }
  if (!names.excludes(file.name)) return {};
  return proposers_mistake(fail("{} is left out by the policy's `exclude`, {}", file.shown,
                                join(names.exclude, " and ")));
}

// A request's hints are JSON.
Result<std::string> as_hint(std::string path) {
  if (!find_invalid_utf8(path)) return path;
  return fail("the path {} is not UTF-8; only the names inside a given folder may be other bytes",
              printable(path));
}

}  // namespace

GatherRules rules_for_input(const InputContract& input) {
  return {
      {input.files, input.exclude}, input.gitignore, input.count.most, input.size, "size", true};
}

GatherRules rules_for_code(Size limit) {
  return {{{"**"}}, false, listed_file_limit, limit, "limits.code"};
}

GatherRules rules_for_standard_input(Size limit) {
  return {{{"*"}}, false, 1, limit, "process.stdin"};
}

void Gatherer::LeftOut::add(const FoundFile& found) {
  if (first.empty()) first = printable(shortened(found.name, 200));
  ++(S_ISDIR(found.status.st_mode) ? folders : files);
}

std::string Gatherer::LeftOut::amount() const {
  if (folders == 0) return count_of(files, "file");
  return (files == 0 ? "" : count_of(files, "file") + " and ") + count_of(folders, "folder");
}

Gatherer::Gatherer(FileSet set, PrivateFiles& private_files, OfferedFolders offered)
    : set_(std::move(set)),
      private_files_(&private_files),
      offered_(std::move(offered)),
      credentials_(set_.rules().names.files, private_files, offered_) {}

Gatherer::Gatherer(GatherRules rules, PrivateFiles& private_files)
    : Gatherer(FileSet(std::move(rules)), private_files, std::nullopt) {}

Result<Gatherer> Gatherer::for_caller(GatherRules rules, PrivateFiles& private_files,
                                      std::vector<std::string> offered, const std::string& copies) {
  TRY(make_folders(copies, 0700));
  Gatherer gatherer(FileSet(std::move(rules), TRY(open_file(copies, O_PATH | O_DIRECTORY))),
                    private_files, std::move(offered));
  gatherer.gathered_.locations = {copies};
  return gatherer;
}

Result<> Gatherer::add_path(const std::string& path) {
  const FoundFile found =
      TRY(describe_named(TRY(reading(printable(path), open_file(path, O_PATH))), path));
  if (S_ISDIR(found.status.st_mode)) {
    gathered_.locations.push_back(TRY(as_hint(found.path)));
    credentials_.enter_chosen_folder(found.path);
    return add_given_folder({TRY(open_folder_without_links(found.path)), found.path}, found);
  }
  TRY(check_named_file(found, names()));
  const std::string folder = TRY(real_path(parent_path(path)));
  if (!is_within(found.path, folder)) {
    return fail("{} is a link that leaves its folder; if you mean {}, name that", found.shown,
                printable(found.path));
  }
  gathered_.locations.push_back(TRY(as_hint(join_path(folder, found.name))));
  TRY(unless_private(found, private_files_->check_place(found.path), true));
  return add_regular({TRY(open_folder_without_links(folder)), folder}, found, true);
}

Result<> Gatherer::add_inline(const std::string& name, std::string_view bytes,
                              std::optional<bool> executable) {
  return set_.add_inline(name, bytes, executable);
}

Result<> Gatherer::add_beneath(const std::string& root, const std::string& path) {
  if (path.empty() || path.size() > listed_name_limit || path.contains('\0')) {
    return proposers_mistake(
        fail("a path is 1 to {} bytes with no NUL; `.` is the whole folder", listed_name_limit));
  }
  if (path.starts_with('/') || std::ranges::count(split(path, '/'), "..") > 0)
    return forbidden(fail("{} must be relative to the folder, with no `..`", printable(path)));
  // The root had no link in it at the start. One that has appeared since could lead anywhere.
  auto top = open_folder_without_links(root);
  if (!top) return forbidden(fail("the folder has gone, or become a link"));
  const Anchor anchor{std::move(*top), root};
  const std::string normal = normalise_path(path);
  const auto opened = open_resolving(anchor.folder.get(), normal, O_PATH, 0,
                                     RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
  const Failure leads_out = forbidden(fail("{} leads out of the folder", printable(normal)));
  if (!opened && opened.error().system_code == EXDEV) return leads_out;
  if (!opened) return proposers_mistake(Failure(opened.error()));
  const FoundFile found = TRY(describe_named(*opened, normal));
  if (!is_within(found.path, root)) return leads_out;
  if (S_ISDIR(found.status.st_mode)) return add_given_folder(anchor, found);
  // The caller is not the folder's owner, so a file that it names is judged like one that was
  // found.
  TRY(check_named_file(found, names()));
  TRY(unless_private(found, private_files_->check_place(found.path)));
  if (credentials_.leaves_out_by_name(found.path, found.name)) return {};
  return add_regular(anchor, found);
}

Result<> Gatherer::add_given_folder(const Anchor& anchor, const FoundFile& top) {
  credentials_.look_for_aliases_in(anchor.path);
  std::optional<IgnoredFiles> ignored;
  const auto about_gitignore = [](const Error& error) {
    return proposers_mistake(fail("`gitignore` cannot be followed: {}", error.message));
  };
  if (set_.rules().gitignore) {
    auto rules = IgnoredFiles::beneath(top.path, offered_);
    if (!rules) return about_gitignore(rules.error());
    ignored = std::move(*rules);
  }
  const auto walked = walk(anchor, top, [&](const FoundFile& found) -> Result<bool> {
    if (!ignored) return false;
    const auto is_ignored = ignored->leaves_out(found.path, S_ISDIR(found.status.st_mode));
    return is_ignored ? is_ignored : about_gitignore(is_ignored.error());
  });
  if (!walked && walked.error().system_code == EACCES && set_.rules().is_input)
    return with_advice(Failure(walked.error()),
                       "make it readable, or name it in the input's `exclude`");
  TRY(walked);
  for (const FoundFile& pointer : std::exchange(git_pointers_, {}))
    TRY(add_git_pointer(anchor, top, pointer));
  return {};
}

Result<> Gatherer::walk(const Anchor& anchor, const FoundFile& top, const NameTest& is_unwanted) {
  const auto visit = [&](const WalkEntry& entry) -> Result<WalkStep> {
    if ((offered_ || set_.is_overfull()) && ++visited_ > visited_entry_limit) {
      if (set_.is_overfull()) return WalkStep::stop;
      return of_kind(ErrorKind::too_large,
                     fail("it has more than {} entries", visited_entry_limit));
    }
    const FoundFile found{joined(top.name, entry.path), joined(top.shown, printable(entry.path)),
                          join_path(top.path, entry.path), entry.status};
    if (S_ISDIR(entry.status.st_mode))
      return TRY(visit_folder(found, is_unwanted)) ? WalkStep::go_on : WalkStep::skip;
    TRY(visit_file(anchor, found, is_unwanted));
    return WalkStep::go_on;
  };
  const auto on_problem = [&](const WalkProblem& problem) -> Result<> {
    if (set_.is_overfull()) return {};
    const std::string place =
        problem.path.empty() ? top.shown : joined(top.shown, printable(problem.path));
    if (problem.kind != WalkProblem::Kind::too_deep)
      return reading(place, Result<>(Failure(problem.error)));
    return proposers_mistake(fail("{} is more than {} folders deep", place, gathered_depth_limit));
  };
  TRY(set_.add_folder(top));
  const Fd folder = TRY(
      reading(top.shown, open_beneath(anchor.folder.get(), rebased_path(top.path, anchor.path, "."),
                                      O_PATH | O_DIRECTORY)));
  return walk_tree(folder.get(), {.depth = gathered_depth_limit}, visit, on_problem);
}

// Is it to be entered?
Result<bool> Gatherer::visit_folder(const FoundFile& found, const NameTest& is_unwanted) {
  if (names().excludes(found.name)) return false;
  if (!names().can_match_beneath(found.name)) {
    unmatched_.add(found);
    return false;
  }
  if (TRY(is_unwanted(found))) return false;
  if (set_.is_overfull()) return true;
  if (names().takes_empty_folder(found.name))
    TRY(unless_private(found, private_files_->check_place(found.path)));
  TRY(set_.add_folder(found));
  return true;
}

Result<> Gatherer::visit_file(const Anchor& anchor, const FoundFile& found,
                              const NameTest& is_unwanted) {
  const mode_t mode = found.status.st_mode;
  if (names().excludes(found.name) || TRY(is_unwanted(found))) {
    // Git may still hold a copy of an ignored `.env`, and that must stay out too.
    credentials_.note_unwanted(found.path);
    return {};
  }
  if (!names().matches(found.name)) {
    unmatched_.add(found);
    return {};
  }
  if (set_.is_overfull()) {
    set_.count_beyond_bounds(found);
    return {};
  }
  TRY(unless_private(found, private_files_->check_place(found.path)));
  if (!S_ISREG(mode) && !S_ISLNK(mode)) {
    special_.add(found);
    return {};
  }
  if (credentials_.leaves_out_by_name(found.path, found.name)) return {};
  note_if_git_lacks_files(found);
  if (S_ISLNK(mode)) {
    const Fd link = TRY(reading(
        found.shown, open_beneath(anchor.folder.get(), rebased_path(found.path, anchor.path, "."),
                                  O_PATH | O_NOFOLLOW)));
    return set_.add_link(found, TRY(reading(found.shown, read_link(link.get(), ""))));
  }
  if (found.path.ends_with("/.git") && !is_in_linked_repository_ &&
      names().matches(found.name + "/HEAD")) {
    git_pointers_.push_back(found);
    return {};
  }
  return add_regular(anchor, found);
}

Result<> Gatherer::add_regular(const Anchor& anchor, FoundFile found, bool is_named) {
  // A file replaced by a pipe or a terminal after we looked at it must not hold us up.
  const Fd file = TRY(reading(
      found.shown, open_beneath(anchor.folder.get(), rebased_path(found.path, anchor.path, "."),
                                O_RDONLY | O_NONBLOCK | O_NOCTTY)));
  found.status = TRY(status_of(file));
  if (!S_ISREG(found.status.st_mode)) return not_regular(found.shown);
  TRY(unless_private(found, private_files_->check_identity(found.status), is_named));
  const Size size{static_cast<std::uint64_t>(found.status.st_size)};
  const auto small = TRY(reading(found.shown, read_to_examine(file.get(), size)));
  if (small) TRY(unless_private(found, private_files_->check_content(small->content), is_named));
  if (!is_named && credentials_.leaves_out_by_content(found.path, found.name, small)) return {};
  if (!small) return set_.add_file(found, file.get());
  if (small->content.size() != size.bytes)
    return proposers_mistake(fail("{} changed while it was being read", found.shown));
  if (is_in_linked_repository_ && is_git_settings(found.name))
    return add_rewritten(found, without_place_of_worktree(small->content));
  return set_.add_content(found, small->content, small->digest);
}

Result<> Gatherer::add_rewritten(FoundFile found, const std::string& content) {
  if (!offered_)
    gathered_.detours.push_back(
        {.name = TRY(as_hint(found.name)), .base64 = encode_base64(content)});
  found.status.st_size = static_cast<off_t>(content.size());
  return set_.add_content(found, content, digest_of(content));
}

// Where git cannot work, the job gets the `.git` file as it is.
Result<> Gatherer::add_git_pointer(const Anchor& anchor, const FoundFile& top,
                                   const FoundFile& pointer) {
  const std::optional<std::string> written = git_pointer_in(pointer.path);
  if (!written || set_.is_overfull()) return add_regular(anchor, pointer);
  const std::string worktree = parent_path(pointer.path);
  const std::string git_folder = normalise_path(join_path(worktree, *written));
  if (is_within(git_folder, top.path)) {
    // The job has that folder, but under another name.
    const std::string relative = relative_path(worktree, git_folder);
    if (relative == normalise_path(*written)) return add_regular(anchor, pointer);
    return add_rewritten(pointer, fmt::format("gitdir: {}\n", relative));
  }
  auto repository = find_linked_repository(worktree, git_folder, offered_);
  // The code has no `exclude` by which to do without a long history.
  if (repository && !set_.rules().is_input &&
      !repository->fits(set_.files_left(), set_.size_left()))
    repository =
        fail("its repository does not fit in the policy's `{}`", set_.rules().size_setting);
  if (repository) return add_repository(*repository, pointer);
  note_about_git(
      fmt::format("git will not work with {}: {}", pointer.shown, repository.error().message));
  return add_regular(anchor, pointer);
}

Result<> Gatherer::add_repository(const LinkedRepository& repository, const FoundFile& pointer) {
  const auto inner = [&](const FoundFile& found) {
    return std::string_view(found.name).substr(pointer.name.size() + 1);
  };
  is_in_linked_repository_ = true;
  TRY(add_git_folder(repository.own, pointer, [&](const FoundFile& found) -> Result<bool> {
    return !repository.takes_own(inner(found), S_ISDIR(found.status.st_mode));
  }));
  if (repository.shared) {
    TRY(add_git_folder(*repository.shared, pointer, [&](const FoundFile& found) -> Result<bool> {
      return !is_shared_by_worktrees(inner(found));
    }));
  }
  is_in_linked_repository_ = false;
  const std::string whole = repository.shared.value_or(repository.own);
  gathered_.git_folders_read.push_back(whole);
  note_about_git(fmt::format("{} stands for a repository elsewhere, which the job gets too{}",
                             pointer.shown, offered_ ? "" : ": " + printable(whole)));
  return {};
}

Result<> Gatherer::add_git_folder(const std::string& path, const FoundFile& pointer,
                                  const NameTest& skips) {
  const Anchor anchor{TRY(reading(pointer.shown, open_folder_without_links(path))), path};
  if (!offered_) {
    gathered_.detours.push_back({.name = TRY(as_hint(pointer.name)), .folder = TRY(as_hint(path))});
    credentials_.enter_chosen_folder(path);
  }
  return walk(anchor, {pointer.name, pointer.shown, path, TRY(status_of(anchor.folder))}, skips);
}

void Gatherer::note_if_git_lacks_files(const FoundFile& found) {
  if (S_ISLNK(found.status.st_mode) && found.path.ends_with("/.git")) {
    note_about_git(found.shown + " is a link, so git works only if the job has its target");
  } else if (found.path.ends_with("/objects/info/alternates") && found.status.st_size > 0) {
    note_about_git(found.shown +
                   " borrows objects from another repository, which the job does not get; run "
                   "`git repack -a` and remove that file");
  }
}

void Gatherer::note_about_git(std::string note) {
  std::vector<std::string>& notes = gathered_.notes;
  if (notes.size() < most_git_notes) {
    notes.push_back(std::move(note));
  } else if (notes.size() == most_git_notes) {
    notes.emplace_back("further notes about git folders are not shown");
  }
}

Result<> Gatherer::unless_private(const FoundFile& found, const Result<>& checked,
                                  bool is_named) const {
  if (checked) return {};
  // A caller is not told which of the host's files it is.
  if (offered_)
    return forbidden(fail("{} cannot enter a job: it is private to the host", found.shown));
  return fail("{} cannot enter a job: {}{}", found.shown, checked.error().message,
              is_named ? "" : "; move it out of the folder, or name a folder without it");
}

Result<Gathered> Gatherer::finish() {
  for (const std::string& name : credentials_.leave_out_aliases()) TRY(set_.remove_file(name));
  gathered_.files = TRY(set_.finish());
  gathered_.pack = TRY(set_.finish_pack());
  if (auto note = credentials_.note()) gathered_.notes.push_back(std::move(*note));
  if (!unmatched_.first.empty()) {
    gathered_.notes.push_back(fmt::format("left out {} not matching {}, such as {}",
                                          unmatched_.amount(), join(names().files, " or "),
                                          unmatched_.first));
  }
  if (special_.files > 0) {
    gathered_.notes.push_back(
        fmt::format("left out sockets, pipes and devices: {}{}", special_.first,
                    special_.files > 1 ? fmt::format(" and {} more", special_.files - 1) : ""));
  }
  return std::move(gathered_);
}

}  // namespace policyc
