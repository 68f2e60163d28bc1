#include "runtime/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "runtime/base/path.h"

namespace policyc {
namespace {

Failure too_large(Size limit) {
  return Failure(Error{"it is larger than the limit of " + to_string(limit), EFBIG});
}

enum class Placing : std::uint8_t { replace, replace_synced, create_synced };

// The file gets its name only when it is whole, so that `path` never holds a part and a crash
// leaves nothing behind. Replacing a file, or a file system without O_TMPFILE, needs a draft name.
Result<> write_then_place(const std::string& path, std::string_view bytes, mode_t mode,
                          Placing placing) {
  std::uint64_t nonce = 0;
  if (getrandom(&nonce, sizeof nonce, 0) < 0) return fail_errno("cannot get random bytes");
  const std::string draft = join_path(parent_path(path), fmt::format(".policyc-{:x}", nonce));
  Fd file(open(parent_path(path).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode));
  const bool is_nameless = file && path_exists(descriptor_path(file.get()));
  if (!is_nameless) file.reset(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return fail_errno("cannot write {}", path);

  const std::string source = is_nameless ? descriptor_path(file.get()) : draft;
  const auto link_as = [&](const std::string& name) {
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  const auto place = [&] {
    if (placing != Placing::replace && fsync(file.get()) != 0) return false;
    if (link_as(path)) return true;
    return placing != Placing::create_synced && (!is_nameless || link_as(draft)) &&
           rename(draft.c_str(), path.c_str()) == 0;
  };
  Result<> result = within(path, write_all(file.get(), bytes));
  if (result && !place()) result = fail_errno("cannot write {}", path);
  unlink(draft.c_str());
  return result;
}

Result<> remove_at(int folder, const std::string& name) {
  if (unlinkat(folder, name.c_str(), 0) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return fail_errno("cannot remove {}", name);
  const Fd inner = TRY(open_at(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  for (const auto& entry : TRY(list_folder(inner.get()))) TRY(remove_at(inner.get(), entry));
  if (unlinkat(folder, name.c_str(), AT_REMOVEDIR) != 0 && errno != ENOENT) {
    return fail_errno("cannot remove {}", name);
  }
  return {};
}

}  // namespace

void Fd::reset(int descriptor) {
  const int saved = errno;
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = descriptor;
  errno = saved;
}

Result<Fd> open_file(const std::string& path, int flags, mode_t mode) {
  return open_at(AT_FDCWD, path, flags, mode);
}

Result<Fd> open_at(int folder, const std::string& path, int flags, mode_t mode) {
  Fd file(openat(folder, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
  if (!file) return fail_errno("cannot open {}", path);
  return file;
}

Result<Fd> open_resolving(int folder, const std::string& path, int flags, mode_t mode,
                          std::uint64_t resolve) {
  const open_how how{static_cast<std::uint64_t>(flags | O_CLOEXEC), mode, resolve};
  // The kernel asks for another try when a rename or mount elsewhere raced with a "..".
  for (int tries = 0;; ++tries) {
    Fd file(static_cast<int>(syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
    if (file) return file;
    if (errno != EAGAIN || tries == 100) return fail_errno("cannot open {}", path);
  }
}

Result<Fd> open_beneath(int folder, const std::string& path, int flags, mode_t mode) {
  return open_resolving(folder, path, flags, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

Result<std::string> read_file(const std::string& path, Size limit) {
  const Fd file = TRY(open_file(path, O_RDONLY));
  return within(path, read_all(file.get(), limit));
}

Result<std::string> read_all(int descriptor, Size limit) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return fail_errno("cannot read");
  const auto expected = S_ISREG(status.st_mode) ? static_cast<std::size_t>(status.st_size) : 0;
  if (expected > limit.bytes) return too_large(limit);

  std::string bytes(std::max<std::size_t>(expected + 1, 1024), '\0');
  std::size_t filled = 0;
  while (const std::size_t got =
             TRY(read_some(descriptor, &bytes[filled], bytes.size() - filled))) {
    filled += got;
    if (filled > limit.bytes) return too_large(limit);
    if (filled == bytes.size()) bytes.resize(std::min<std::size_t>(filled * 2, limit.bytes + 1));
  }
  bytes.resize(filled);
  return bytes;
}

Result<std::size_t> read_some(int descriptor, char* buffer, std::size_t capacity) {
  const ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, buffer, capacity));
  if (got < 0) return fail_errno("cannot read");
  return static_cast<std::size_t>(got);
}

Result<> write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else {
      return fail_errno("cannot write");
    }
  }
  return {};
}

Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) {
    return write_then_place(path, bytes, mode, Placing::replace);
  }
  // A link such as /dev/stdout, a device or a pipe must stay what it is.
  const Fd file = TRY(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode));
  return within(path, write_all(file.get(), bytes));
}

Result<> replace_file_durably(const std::string& path, std::string_view bytes, mode_t mode) {
  TRY(write_then_place(path, bytes, mode, Placing::replace_synced));
  return sync_path(parent_path(path));
}

Result<> create_file(const std::string& path, std::string_view bytes, mode_t mode) {
  return write_then_place(path, bytes, mode, Placing::create_synced);
}

Result<> sync_path(const std::string& path) {
  if (fsync(TRY(open_file(path, O_RDONLY)).get()) != 0) return fail_errno("cannot sync {}", path);
  return {};
}

Result<> write_existing(int folder, const std::string& path, std::string_view bytes) {
  const Fd file = TRY(open_at(folder, path, O_WRONLY));
  return within(path, write_all(file.get(), bytes));
}

Result<std::vector<std::string>> list_folder(int folder) {
  const Fd own = TRY(open_at(folder, ".", O_RDONLY | O_DIRECTORY));
  std::vector<std::string> names;
  alignas(dirent64) std::array<char, 8192> buffer{};
  while (const ssize_t filled = getdents64(own.get(), buffer.data(), buffer.size())) {
    if (filled < 0) return fail_errno("cannot list a folder");
    for (ssize_t offset = 0; offset < filled;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      offset += entry->d_reclen;
    }
  }
  std::ranges::sort(names);
  return names;
}

Result<std::vector<std::string>> list_folder(const std::string& path) {
  const Fd folder = TRY(open_file(path, O_PATH | O_DIRECTORY));
  return within(path, list_folder(folder.get()));
}

Result<> make_folders(const std::string& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return {};
  if (errno == ENOENT && parent_path(path) != path) {
    TRY(make_folders(parent_path(path), mode));
    if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return {};
  }
  return fail_errno("cannot make the folder {}", path);
}

Result<Fd> make_folders_beneath(int folder, const std::string& path, mode_t mode) {
  auto existing = open_beneath(folder, path, O_PATH | O_DIRECTORY);
  if (existing || existing.error().system_code != ENOENT || path == ".") return existing;
  const Fd parent = TRY(make_folders_beneath(folder, parent_path(path), mode));
  if (mkdirat(parent.get(), base_name(path).c_str(), mode) != 0 && errno != EEXIST) {
    return fail_errno("cannot make the folder {}", path);
  }
  return open_beneath(parent.get(), base_name(path), O_PATH | O_DIRECTORY);
}

Result<> remove_tree(const std::string& path) { return remove_at(AT_FDCWD, path); }

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string file_version(int folder, const std::string& path) {
  struct stat status{};
  if (fstatat(folder, path.c_str(), &status, folder == AT_FDCWD ? 0 : AT_EMPTY_PATH) != 0)
    return "";
  return fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

Result<std::string> read_link(int folder, const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlinkat(folder, path.c_str(), target.data(), target.size());
  if (length < 0) return fail_errno("cannot read the link {}", path);
  return std::string(target.data(), static_cast<std::size_t>(length));
}

Result<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (realpath(path.c_str(), resolved.data()) == nullptr) return fail_errno("cannot find {}", path);
  return resolved.data();
}

Result<Fd> memory_file(std::string_view content) {
  Fd file(memfd_create("policyc", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return fail_errno("cannot make a file in memory");
  TRY(write_all(file.get(), content));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Result<int> inheritable_copy(int descriptor) {
  const int copy = fcntl(descriptor, F_DUPFD, STDERR_FILENO + 1);
  if (copy < 0) return fail_errno("cannot keep a file open");
  return copy;
}

Result<std::string> program_folder() { return parent_path(TRY(real_path("/proc/self/exe"))); }

std::string descriptor_path(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

}  // namespace policyc
