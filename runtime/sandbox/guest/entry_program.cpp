#include "runtime/sandbox/guest/entry_program.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <tuple>

namespace policyc::sandbox {
namespace {

// The `#!` line's program, or the ELF loader. Empty if the file's first page names none.
std::string interpreter_of(const std::string& page) {
  const auto word_at = [&](std::size_t offset) {
    offset = std::min(offset, page.size());
    return page.substr(offset, page.find_first_of(std::string_view(" \t\n\0", 4), offset) - offset);
  };
  if (page.starts_with("#!")) return word_at(page.find_first_not_of(" \t", 2));
  if (!page.starts_with(ELFMAG)) return "";

  Elf64_Ehdr header{};
  std::memcpy(&header, page.data(), sizeof header);
  Elf64_Phdr segment{};
  for (std::size_t index = 0, offset = header.e_phoff;
       index < header.e_phnum && offset <= page.size() - sizeof segment;
       ++index, offset += sizeof segment) {
    std::memcpy(&segment, &page[offset], sizeof segment);
    if (segment.p_type == PT_INTERP) return word_at(segment.p_offset);
  }
  return "";
}

Result<> check_startable(const std::string& path, int file) {
  if (access(path.c_str(), X_OK) != 0)
    return fail("it lacks an execute bit for the job's user, or an `execute` rule");
  std::string page(4096, '\0');
  if (pread(file, page.data(), page.size(), 0) < 0) return fail_errno("cannot read it");
  if (!page.starts_with("#!") && !page.starts_with(ELFMAG)) {
    return fail("it is not a binary, and does not begin with `#!`");
  }
  const std::string interpreter = interpreter_of(page);
  if (interpreter.empty() || access(interpreter.c_str(), X_OK) == 0) return {};
  if (interpreter.ends_with('\r'))
    return fail("its `#!` line ends in CRLF; save it with LF line ends");
  return fail("it needs {}, which no `execute` or `link` rule provides", interpreter);
}

auto identity_of(const struct stat& status) {
  return std::tuple{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                    status.st_ctim.tv_nsec};
}

}  // namespace

bool is_same_version(const struct stat& one, const struct stat& other) {
  return identity_of(one) == identity_of(other);
}

Result<> enter_workdir(const GuestTask& task) {
  if (chdir(task.workdir.c_str()) == 0) return {};
  return fail_errno("cannot enter the workdir {}", task.workdir);
}

Result<EntryFile> EntryFile::open(const std::string& path) {
  EntryFile entry;
  entry.path_ = path;
  if (stat(path.c_str(), &entry.when_opened_) != 0)
    return fail_errno("the job cannot find its program {}", path);
  if (!S_ISREG(entry.when_opened_.st_mode))
    return fail("the job's program {} is not a regular file", path);
  entry.file_ = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  TRY(within("cannot start " + path, check_startable(path, entry.file_.get())));
  return entry;
}

Result<> EntryFile::check_unchanged() const {
  struct stat opened{};
  struct stat named{};
  if (fstat(file_.get(), &opened) == 0 && stat(path_.c_str(), &named) == 0 &&
      is_same_version(opened, when_opened_) && is_same_version(named, when_opened_)) {
    return {};
  }
  return fail("the entry program {} changed after it was hashed", path_);
}

}  // namespace policyc::sandbox
