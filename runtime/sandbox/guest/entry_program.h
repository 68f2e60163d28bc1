// The program that a job starts with, as the job's own root has it.
#pragma once

#include <sys/stat.h>

#include <string>

#include "runtime/base/file.h"
#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

// The same file, and not written to in between.
bool is_same_version(const struct stat& one, const struct stat& other);

// With the job's own rights, so that it fails before the approval is used up.
Result<> enter_workdir(const GuestTask& task);

class EntryFile {
 public:
  // Fails, with the cause, if the kernel would not start it. For a missing loader or interpreter
  // the kernel itself says only "no such file".
  static Result<EntryFile> open(const std::string& path);

  [[nodiscard]] int descriptor() const { return file_.get(); }
  // It is hashed by descriptor and started by path, so the path must still lead to those bytes.
  [[nodiscard]] Result<> check_unchanged() const;

 private:
  std::string path_;
  Fd file_;
  struct stat when_opened_{};
};

}  // namespace policyc::sandbox
