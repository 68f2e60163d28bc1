// Gives a job its private copies of the writable inputs. A child process in the job's cgroup makes
// them, so that they count toward the job's memory, and so that it can work while the supervisor is
// still staging.
#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/frame_link.h"
#include "runtime/sandbox/linux/cgroup.h"
#include "runtime/sandbox/linux/identity.h"

namespace policyc::sandbox {

struct WritableInput {
  std::string path;  // in the job
  int staged;        // a folder
  int copy;          // an empty one
};

class InputCopier {
 public:
  static Result<std::unique_ptr<InputCopier>> start(const Cgroup& cgroup,
                                                    const HostIdentity& identity,
                                                    std::span<const WritableInput> inputs);
  InputCopier(pid_t child, Fd socket) : child_(child), link_(std::move(socket), kibibytes(64)) {}
  InputCopier(const InputCopier&) = delete;
  InputCopier& operator=(const InputCopier&) = delete;
  ~InputCopier();  // kills the child

  // These regular files of one input are staged whole, with their times.
  void copy_ahead(const std::vector<std::string>& paths);
  // All is staged, so the child copies the rest.
  void copy_rest();
  Result<> await_end();

 private:
  pid_t child_;
  FrameLink link_;
};

}  // namespace policyc::sandbox
