// Who a job is: always the same inside, and never root outside.
#pragma once

#include <sys/types.h>

#include <optional>

#include "runtime/base/result.h"

namespace policyc::sandbox {

struct HostIdentity {
  uid_t user = 0;
  gid_t group = 0;
  bool borrowed = false;  // it is not the invoking user
  // The kernel charges a user namespace's signals, inotify watches and the like to its owner too.
  bool owns_namespace = false;
};

// A change of ids clears the signal by which a gateway's jobs end with it. This sets it again.
class ParentTie {
 public:
  ParentTie();
  ParentTie(const ParentTie&) = delete;
  ParentTie& operator=(const ParentTie&) = delete;
  ~ParentTie();

 private:
  pid_t parent_;
  int signal_ = 0;
};

// Root lends each job an id of its own. Anyone else can only be themselves.
Result<HostIdentity> choose_identity();
Result<> map_identity(pid_t process, const HostIdentity& identity);
// In the mapped process. It keeps its capabilities in its own user namespace.
Result<> assume_identity(const HostIdentity& identity);

// While this lives, a new user namespace gets the owner that `owns_namespace` says.
class MakingNamespaceAs {
 public:
  explicit MakingNamespaceAs(const HostIdentity& identity);
  MakingNamespaceAs(const MakingNamespaceAs&) = delete;
  MakingNamespaceAs& operator=(const MakingNamespaceAs&) = delete;
  ~MakingNamespaceAs();

 private:
  bool switched_;
  std::optional<ParentTie> tie_;
};

// While this lives, files are made as the job: its tmpfs has no other id to record as their owner.
class ActingAs {
 public:
  explicit ActingAs(const HostIdentity& identity);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs();

 private:
  bool switched_;
  std::optional<ParentTie> tie_;
};

}  // namespace policyc::sandbox
