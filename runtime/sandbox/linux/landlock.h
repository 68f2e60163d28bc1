// The second wall: Landlock grants what the mount table does, so a mistake or a kernel bug in the
// mounts still leads nowhere.
#pragma once

#include <cstdint>

#include "runtime/base/file.h"

namespace policyc::sandbox {

enum class Grant : std::uint8_t { list, read, read_execute, write, write_execute, device };

// Zero if this kernel has no Landlock.
int landlock_abi();
// How that ABI falls short of the newest that is used, as phrases: "does not guard truncation".
std::vector<std::string> landlock_gaps(int abi);

// Handles every file right and scope that the kernel's ABI has. Without Landlock it does nothing.
class Landlock {
 public:
  static Result<Landlock> create();
  // The ruleset that `create` made before an exec. Without Landlock, `descriptor` is closed.
  static Result<Landlock> inherit(int descriptor);

  [[nodiscard]] int abi() const { return abi_; }
  [[nodiscard]] int descriptor() const { return ruleset_.get(); }
  // Does it keep a job from a Unix socket that lies in a mounted folder?
  [[nodiscard]] bool guards_sockets() const;
  // For the file or folder that is open as `place`, and everything beneath it.
  [[nodiscard]] Result<> allow(int place, Grant grant, bool is_folder) const;
  // Binds this process and its descendants. It needs no_new_privs. False with errno set on failure.
  [[nodiscard]] bool enforce() const;

 private:
  int abi_ = 0;
  std::uint64_t handled_ = 0;
  Fd ruleset_;
};

}  // namespace policyc::sandbox
