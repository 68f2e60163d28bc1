#include "runtime/request/file_set.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

Failure mistake(Failure failure) {
  return of_kind(ErrorKind::invalid_proposal, std::move(failure));
}
Failure forbidden(Failure failure) { return of_kind(ErrorKind::forbidden, std::move(failure)); }
Failure too_large(Failure failure) { return of_kind(ErrorKind::too_large, std::move(failure)); }

Result<> check_file_name(const std::string& name) {
  if (name.size() > file_name_limit || !is_normal_relative(name) || printable(name) != name) {
    return mistake(
        fail("`{}` is not a file name: use a relative path of at most {} bytes, with no `.`, `..` "
             "or control character",
             shortened(name, 200), file_name_limit));
  }
  if (split(name, '/').size() > file_depth_limit) {
    return mistake(fail("{} is more than {} folders deep", name, file_depth_limit));
  }
  return {};
}

// O_PATH, so that no device or pipe is ever opened.
Result<Fd> find_beneath(int root, const std::string& path) {
  auto found = open_resolving(root, path, O_PATH, 0, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
  if (found) return found;
  if (found.error().system_code == EXDEV) {
    return forbidden(fail("{} leads out of the folder", path));
  }
  return mistake(Failure(found.error()));
}

Result<struct stat> status_of(const Fd& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot examine a file");
  return status;
}

Result<std::string> path_of(int file) { return read_link(AT_FDCWD, descriptor_path(file)); }

// A caller is not told which of the host's files it is.
Failure is_private(const std::string& name) {
  return forbidden(fail("{} cannot enter a job: it is private to the host", name));
}

}  // namespace

Result<FileSet> FileSet::create(const std::string& folder, GatherRules rules) {
  TRY(make_folders(folder, 0700));
  rules.most_files = std::min<std::uint64_t>(rules.most_files, listed_file_limit);
  return FileSet(TRY(open_file(folder, O_PATH | O_DIRECTORY)), std::move(rules));
}

Result<Fd> FileSet::create_member(const std::string& name, Size size, bool executable) {
  TRY(check_file_name(name));
  if (!rules_.matches(name)) {
    return mistake(
        fail("{} does not match the policy's `files`, {}", name, join(rules_.patterns, " or ")));
  }
  if (++files_ > rules_.most_files) {
    return mistake(fail("{} is one too many: the policy allows {}", name,
                        count_of(rules_.most_files, "file")));
  }
  if (size.bytes > rules_.size.bytes - total_.bytes) {
    return too_large(fail("with {} it is larger than the policy's `{}`, {}", name,
                          rules_.size_setting, to_string(rules_.size)));
  }
  total_.bytes += size.bytes;
  auto file = make_folders_beneath(folder_.get(), parent_path(name), 0700);
  if (file) {
    file = open_beneath(file->get(), base_name(name), O_WRONLY | O_CREAT | O_EXCL,
                        executable ? 0700 : 0600);
  }
  const int code = file ? 0 : file.error().system_code;
  if (code == EEXIST || code == ENOTDIR)
    return mistake(fail("{} clashes with another file's name", name));
  if (code == ENAMETOOLONG) return mistake(fail("a part of the name {} is too long", name));
  return file;
}

Result<> FileSet::add_bytes(const std::string& name, std::string_view bytes, bool executable) {
  const Fd file = TRY(create_member(name, {bytes.size()}, executable));
  // Two bytes of a name make a folder, which takes a block of the disk that no `size` counts.
  for (std::size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
    inline_folders_.insert(name.substr(0, end));
  }
  if (inline_folders_.size() > inline_folder_limit) {
    return too_large(fail("the files' names make more than {} folders", inline_folder_limit));
  }
  return write_all(file.get(), bytes);
}

// The caller is not the folder's owner, so a file that it names is judged like one that was found.
Result<> FileSet::copy_file(const Fd& found, const std::string& name) {
  const struct stat status = TRY(status_of(found));
  if (!S_ISREG(status.st_mode)) return mistake(fail("{} is not a regular file", name));
  // A link gives its target's bytes, so the target's name counts too.
  const std::string path = TRY(path_of(found.get()));
  if (!rules_.private_files->check_place(path)) return is_private(name);
  if (credentials_.leaves_out_by_name(path, name)) return {};
  const Fd source(open(descriptor_path(found.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!source) return mistake(fail_errno("cannot read {}", name));
  auto left = static_cast<std::uint64_t>(status.st_size);
  const auto content = TRY(read_to_examine(source.get(), {left}));
  if (!rules_.private_files->check_identity(status) ||
      (content && !rules_.private_files->check_content(*content))) {
    return is_private(name);
  }
  if (credentials_.leaves_out_by_content(path, name, content)) return {};
  const Fd copy = TRY(create_member(name, {left}, (status.st_mode & S_IXUSR) != 0));
  while (left > 0) {
    const ssize_t sent = TEMP_FAILURE_RETRY(sendfile(copy.get(), source.get(), nullptr, left));
    if (sent < 0) return fail_errno("cannot copy {}", name);
    if (sent == 0) return mistake(fail("{} changed while it was being read", name));
    left -= static_cast<std::uint64_t>(sent);
  }
  return {};
}

// The file is found anew from `root`, in case a folder on the way has been moved out of it.
Result<> FileSet::copy_entry(int root, const std::string& path, const WalkEntry& entry) {
  if (rules_.matches(entry.path)) {
    if (S_ISLNK(entry.status.st_mode) &&
        credentials_.leaves_out_by_name(join_path(TRY(path_of(entry.folder)), entry.name),
                                        entry.path)) {
      return {};
    }
    const Fd found = TRY(find_beneath(root, path));
    // A link to a folder could make a cycle, so it is left out.
    if (!S_ISDIR(TRY(status_of(found)).st_mode)) return copy_file(found, entry.path);
  }
  ++skipped_;
  return {};
}

Result<> FileSet::copy_folder(int root, const std::string& path, const Fd& folder) {
  const auto visit = [&](const WalkEntry& entry) -> Result<WalkStep> {
    // The limit holds for all of this set's folders together.
    if (++visited_ > visited_entry_limit) {
      return too_large(fail("it has more than {} entries", visited_entry_limit));
    }
    if (!S_ISDIR(entry.status.st_mode)) TRY(copy_entry(root, join_path(path, entry.path), entry));
    return rules_.can_match_beneath(entry.depth) ? WalkStep::go_on : WalkStep::skip;
  };
  const auto refuse = [&](const WalkProblem& problem) -> Result<> {
    const std::string place = problem.path.empty() ? path : join_path(path, problem.path);
    if (problem.kind == WalkProblem::Kind::too_deep)
      return mistake(fail("{} is more than {} folders deep", place, file_depth_limit));
    if (problem.kind != WalkProblem::Kind::cannot_examine)
      return mistake(fail("cannot list {}", place));
    return mistake(fail("cannot read {}: {}", place, std::strerror(problem.error.system_code)));
  };
  return walk_tree(folder.get(), {.depth = file_depth_limit - 1}, visit, refuse);
}

Result<> FileSet::add_from(const std::string& root, const std::string& path) {
  if (path.empty() || path.size() > file_name_limit || path.contains('\0')) {
    return mistake(
        fail("a path is 1 to {} bytes with no NUL; `.` is the whole folder", file_name_limit));
  }
  if (path.starts_with('/') || std::ranges::count(split(path, '/'), "..") > 0) {
    return forbidden(fail("{} must be relative to the folder, with no `..`", path));
  }
  // The root had no link in it at the start. One that has appeared since could lead anywhere.
  const auto top = open_resolving(AT_FDCWD, root, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
  if (!top) return forbidden(fail("the folder has gone, or become a link"));
  const std::string normal = normalise_path(path);
  const Fd found = TRY(find_beneath(top->get(), normal));
  TRY(S_ISDIR(TRY(status_of(found)).st_mode) ? copy_folder(top->get(), normal, found)
                                             : copy_file(found, base_name(normal)));
  for (const std::string& name : credentials_.leave_out_aliases()) {
    if (unlinkat(folder_.get(), name.c_str(), 0) != 0)
      return fail_errno("cannot leave out {}", name);
  }
  return {};
}

}  // namespace policyc
