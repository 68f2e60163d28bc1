// Checks that the entry program, as the job will find it, is the one that was approved.
#pragma once

#include <optional>

#include "runtime/format/request.h"
#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/entry_program.h"

namespace policyc::runner {

class EntryCheck {
 public:
  EntryCheck() = default;
  // Hashes the host's file of that name, so that this can overlap with the sandbox's set-up.
  explicit EntryCheck(const sandbox::SandboxPlan& plan);

  // The early digest counts only if `program` is that very file, unchanged since before the hash.
  [[nodiscard]] Result<> check(const EntryProgram& approved, int program) const;

 private:
  Fd early_file_;  // held, so that its inode's number cannot pass to another file
  struct stat before_hash_{};
  std::optional<Digest> early_digest_;
};

}  // namespace policyc::runner
