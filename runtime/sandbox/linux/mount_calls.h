// The kernel's descriptor-based mount calls. A mount gets its restrictions before it is attached,
// and no path is looked up twice.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "runtime/base/file.h"

namespace policyc::sandbox {

// Every mount is also nosuid.
struct MountAccess {
  bool writable = false;
  bool executable = false;
  bool devices = false;
};

using MountOption = std::pair<const char*, std::string>;  // with no value, a flag

Result<Fd> new_mount(const char* type, std::initializer_list<MountOption> options,
                     MountAccess access);
// With `recursive`, the mounts beneath `source` come along, under the same restrictions.
Result<Fd> bind_mount(int source, MountAccess access, bool recursive);
Result<> restrict_mount(int mount, MountAccess access, bool recursive);
Result<> attach_mount(int mount, int place);

}  // namespace policyc::sandbox
