#include "runtime/sandbox/program_loader.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace policyc {
namespace {

// The `#!` line's program, or the ELF loader. Empty if the file's first page names none.
std::string interpreter_of(int program) {
  std::string page(4096, '\0');
  if (pread(program, page.data(), page.size(), 0) <= 0) return "";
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

}  // namespace

Failure explain_failed_exec(const std::string& path, int program, int error) {
  const std::string interpreter = interpreter_of(program);
  if (error == ENOENT && interpreter.ends_with('\r')) {
    return fail("cannot start {}: its `#!` line ends in CRLF; save it with LF line ends", path);
  }
  if (error == ENOENT && !interpreter.empty()) {
    return fail("cannot start {}: it needs {}, which no `execute` or `link` rule provides", path,
                interpreter);
  }
  if (error == EACCES) {
    return fail(
        "cannot start {}: it{} lacks an execute bit for the job's user, or an `execute` rule", path,
        interpreter.empty() ? "" : " or " + interpreter);
  }
  errno = error;
  return fail_errno("cannot start {}", path);
}

}  // namespace policyc
