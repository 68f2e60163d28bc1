#include "runtime/gateway/core/file_set.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/rules/patterns/pattern.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::gateway {
namespace {

Failure coded(int code, Failure failure) {
  failure.error().system_code = code;
  return failure;
}

Result<> check_file_name(const std::string& name) {
  if (name.size() > file_name_limit || !is_normal_relative(name) || printable(name) != name) {
    return fail(
        "`{}` is not a file name: use a relative path of at most {} bytes, with no `.`, `..` "
        "or control character",
        shortened(name, 200), file_name_limit);
  }
  if (split(name, '/').size() > file_depth_limit) {
    return fail("{} is more than {} folders deep", name, file_depth_limit);
  }
  return {};
}

// O_PATH, so that no device or pipe is ever opened.
Result<Fd> find_beneath(int root, const std::string& path) {
  auto found = open_resolving(root, path, O_PATH, 0, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
  if (found) return found;
  if (found.error().system_code == EXDEV) {
    return coded(EXDEV, fail("{} leads out of the folder", path));
  }
  return coded(0, Failure(found.error()));
}

Result<struct stat> status_of(const Fd& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot examine a file");
  return status;
}

Result<std::string> path_of(const Fd& file) {
  return read_link(AT_FDCWD, descriptor_path(file.get()));
}

// A caller is not told which of the host's files it is.
Failure is_private(const std::string& name) {
  return coded(EXDEV, fail("{} cannot enter a job: it is private to the host", name));
}

}  // namespace

Result<FileSet> FileSet::create(const std::string& folder, GatherRules rules) {
  TRY(make_folders(folder, 0700));
  rules.most_files = std::min<std::uint64_t>(rules.most_files, listed_file_limit);
  return FileSet(TRY(open_file(folder, O_PATH | O_DIRECTORY)), std::move(rules));
}

bool FileSet::matches(const std::string& name) const {
  return std::ranges::any_of(rules_.patterns, [&](const std::string& pattern) {
    return pattern_matches_any_extension_case(pattern, name);
  });
}

Result<Fd> FileSet::create_member(const std::string& name, Size size, bool executable) {
  TRY(check_file_name(name));
  if (!matches(name)) {
    return fail("{} does not match the policy's `files`, {}", name, join(rules_.patterns, " or "));
  }
  if (++files_ > rules_.most_files) {
    return fail("{} is one too many: the policy allows {}", name,
                count_of(rules_.most_files, "file"));
  }
  if (size.bytes > rules_.size.bytes - total_.bytes) {
    return coded(EFBIG, fail("with {} it is larger than the policy's `{}`, {}", name,
                             rules_.size_setting, to_string(rules_.size)));
  }
  total_.bytes += size.bytes;
  auto file = make_folders_beneath(folder_.get(), parent_path(name), 0700);
  if (file) {
    file = open_beneath(file->get(), base_name(name), O_WRONLY | O_CREAT | O_EXCL,
                        executable ? 0700 : 0600);
  }
  const int code = file ? 0 : file.error().system_code;
  if (code == EEXIST || code == ENOTDIR) return fail("{} clashes with another file's name", name);
  if (code == ENAMETOOLONG) return fail("a part of the name {} is too long", name);
  return file;
}

Result<> FileSet::add_bytes(const std::string& name, std::string_view bytes, bool executable) {
  const Fd file = TRY(create_member(name, {bytes.size()}, executable));
  // Two bytes of a name make a folder, which takes a block of the disk that no `size` counts.
  for (std::size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
    inline_folders_.insert(name.substr(0, end));
  }
  if (inline_folders_.size() > inline_folder_limit) {
    return coded(EFBIG, fail("the files' names make more than {} folders", inline_folder_limit));
  }
  return write_all(file.get(), bytes);
}

// The caller is not the folder's owner, so a file that it names is judged like one that was found.
Result<> FileSet::copy_file(const Fd& found, const std::string& name) {
  const struct stat status = TRY(status_of(found));
  if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", name);
  // A link gives its target's bytes, so the target's name counts too.
  const std::string path = TRY(path_of(found));
  if (!rules_.private_files->check_place(path)) return is_private(name);
  if (credentials_.leaves_out_by_name(path, name)) return {};
  const Fd source(open(descriptor_path(found.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!source) return coded(0, fail_errno("cannot read {}", name));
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
    if (sent == 0) return fail("{} changed while it was being read", name);
    left -= static_cast<std::uint64_t>(sent);
  }
  return {};
}

Result<> FileSet::copy_folder(int root, const std::string& path, const std::string& prefix) {
  const std::size_t depth = split(prefix, '/').size();
  const bool can_match = std::ranges::any_of(rules_.patterns, [&](const std::string& pattern) {
    return pattern.contains("**") || split(pattern, '/').size() >= depth;
  });
  if (!can_match) return {};
  if (depth > file_depth_limit)
    return fail("{} is more than {} folders deep", path, file_depth_limit);
  const Fd folder = TRY(find_beneath(root, path));
  const auto names = list_folder(folder.get());
  if (!names) return fail("cannot list {}", path);
  const std::string place = TRY(path_of(folder));
  for (const std::string& name : *names) {
    if (++visited_ > visited_entry_limit) {
      return coded(EFBIG, fail("it has more than {} entries", visited_entry_limit));
    }
    const std::string inner = join_path(path, name);
    struct stat status{};
    if (fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      return coded(0, fail_errno("cannot read {}", inner));
    }
    if (S_ISDIR(status.st_mode)) {
      TRY(copy_folder(root, inner, prefix + name + "/"));
      continue;
    }
    if (matches(prefix + name)) {
      if (S_ISLNK(status.st_mode) &&
          credentials_.leaves_out_by_name(join_path(place, name), prefix + name)) {
        continue;
      }
      const Fd found = TRY(find_beneath(root, inner));
      // A link to a folder could make a cycle, so it is left out.
      if (!S_ISDIR(TRY(status_of(found)).st_mode)) {
        TRY(copy_file(found, prefix + name));
        continue;
      }
    }
    ++skipped_;
  }
  return {};
}

Result<> FileSet::add_from(const std::string& root, const std::string& path) {
  if (path.empty() || path.size() > file_name_limit || path.contains('\0')) {
    return fail("a path is 1 to {} bytes with no NUL; `.` is the whole folder", file_name_limit);
  }
  if (path.starts_with('/') || std::ranges::count(split(path, '/'), "..") > 0) {
    return coded(EXDEV, fail("{} must be relative to the folder, with no `..`", path));
  }
  // The root had no link in it at the start. One that has appeared since could lead anywhere.
  const auto top = open_resolving(AT_FDCWD, root, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
  if (!top) return coded(EXDEV, fail("the folder has gone, or become a link"));
  const std::string normal = normalise_path(path);
  const Fd found = TRY(find_beneath(top->get(), normal));
  TRY(S_ISDIR(TRY(status_of(found)).st_mode) ? copy_folder(top->get(), normal, "")
                                             : copy_file(found, base_name(normal)));
  for (const std::string& name : credentials_.leave_out_aliases()) {
    if (unlinkat(folder_.get(), name.c_str(), 0) != 0)
      return fail_errno("cannot leave out {}", name);
  }
  return {};
}

}  // namespace policyc::gateway
