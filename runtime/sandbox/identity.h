// Who a job is: always the same inside, and never root outside.
#pragma once

#include <sys/types.h>

#include "runtime/support/result.h"

namespace policyc {

inline constexpr uid_t job_id_inside = 1000;  // its user and its group

struct HostIdentity {
  uid_t user = 0;
  gid_t group = 0;
  bool borrowed = false;  // it is not the invoking user
};

// Root lends each job an id of its own. Anyone else can only be themselves.
Result<HostIdentity> choose_identity();
Result<> map_identity(pid_t process, const HostIdentity& identity);
// In the mapped process. It keeps its capabilities in its own user namespace.
Result<> assume_identity(const HostIdentity& identity);

// Just after unsharing a user namespace: this process's user and group get another number.
Result<> rename_self(uid_t outside, uid_t inside);

// While this lives, files are made as the job: its tmpfs has no other id to record as their owner.
class ActingAs {
 public:
  explicit ActingAs(const HostIdentity& identity);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs();

 private:
  bool switched_;
  pid_t parent_ = 0;
  int parent_death_signal_ = 0;
};

}  // namespace policyc
