// File descriptors and whole files. Every `Fd` made here is closed on exec.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/base/units.h"

namespace policyc {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int descriptor) : descriptor_(descriptor) {}
  Fd(Fd&& other) noexcept : descriptor_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  int release() { return std::exchange(descriptor_, -1); }
  void reset(int descriptor = -1);  // leaves errno alone

 private:
  int descriptor_ = -1;
};

Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0);
Result<Fd> open_at(int folder, const std::string& path, int flags, mode_t mode = 0);
// `resolve` is a set of openat2's RESOLVE_* flags.
Result<Fd> open_resolving(int folder, const std::string& path, int flags, mode_t mode,
                          std::uint64_t resolve);
// Follows no symbolic link, and never leaves `folder`.
Result<Fd> open_beneath(int folder, const std::string& path, int flags, mode_t mode = 0);

// Both fail with system_code EFBIG beyond `limit`; a regular file is refused without reading it.
Result<std::string> read_file(const std::string& path, Size limit);
Result<std::string> read_all(int descriptor, Size limit);
// Zero at the end of the file.
Result<std::size_t> read_some(int descriptor, char* buffer, std::size_t capacity);
Result<> write_all(int descriptor, std::string_view bytes);

// A reader sees the old content or the new, never a part. A device or pipe is simply written to.
Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode = 0644);
// Like `replace_file` of a regular file, and the new content survives a power cut.
Result<> replace_file_durably(const std::string& path, std::string_view bytes, mode_t mode);
// Like `replace_file`, but fails with system_code EEXIST if the file exists. Syncs the content.
Result<> create_file(const std::string& path, std::string_view bytes, mode_t mode = 0644);
// Returns once the file's content, or the folder's entries, would survive a power cut.
Result<> sync_path(const std::string& path);
// For the kernel's control files.
Result<> write_existing(int folder, const std::string& path, std::string_view bytes);

// Sorted names, without "." and "..".
Result<std::vector<std::string>> list_folder(int folder);
Result<std::vector<std::string>> list_folder(const std::string& path);
Result<> make_folders(const std::string& path, mode_t mode);
// Follows no link, and opens the last folder with O_PATH.
Result<Fd> make_folders_beneath(int folder, const std::string& path, mode_t mode);
// Follows no link. A missing path is fine.
Result<> remove_tree(const std::string& path);
bool path_exists(const std::string& path);
// Differs once `path` leads to another file, or the file has changed. Empty if there is none.
std::string file_version(int folder, const std::string& path);
Result<std::string> read_link(int folder, const std::string& path);
// Absolute, with every link resolved.
Result<std::string> real_path(const std::string& path);
// A file with no name, which holds `content` and is read from its start.
Result<Fd> memory_file(std::string_view content = "");
// A copy that survives exec and is never closed. It cannot stand in for a closed standard stream.
Result<int> inheritable_copy(int descriptor);
// The folder that holds the running program.
Result<std::string> program_folder();
// A name under /proc for whatever `descriptor` has open.
std::string descriptor_path(int descriptor);

}  // namespace policyc
