// Checks on the host that the entry program, as the job will find it, is the one that was approved.
#pragma once

#include <sys/stat.h>

#include <optional>

#include "runtime/sandbox/boundary.h"

namespace policyc::sandbox {

class EntryCheck {
 public:
  // Hashes the host's file of that name, so that this can overlap with the sandbox's set-up.
  EntryCheck(const SandboxSpec& spec, std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }

  // The early digest counts only if `program` is that very file, unchanged since before the hash.
  [[nodiscard]] Result<> check(int program, const Digest& approved) const;

 private:
  std::string path_;  // in the job
  Fd early_file_;     // held, so that its inode's number cannot pass to another file
  struct stat before_hash_{};
  std::optional<Digest> early_digest_;
};

}  // namespace policyc::sandbox
