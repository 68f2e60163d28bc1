// A Docker, Podman or OCI seccomp profile, as one container's runtime would receive it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/model/syscall_rules.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

// What a profile's `includes` and `excludes` are judged against.
struct Container {
  Architecture architecture = Architecture::x86_64;
  std::vector<std::string> capabilities{};  // "CAP_SYS_ADMIN"
};

struct ProfileAction {
  Action action{};
  // The SECCOMP_RET_* value. It tells apart what `action` merges: killing a thread and a process.
  std::uint32_t code = 0;
};

struct ProfileEntry {
  std::size_t index = 0;  // in `syscalls`
  std::vector<std::string> names{};
  ProfileAction action{};
  std::vector<ArgumentTest> tests{};  // unsigned, on all 64 bits
  std::string comment{};
};

struct Profile {
  ProfileAction default_action{};
  std::vector<ProfileEntry> entries{};  // only those that apply to the container
};

using Warnings = std::vector<std::string>;

// Callers bound the size of `text`.
Result<Profile> read_profile(std::string_view text, const Container& container, Warnings& warnings);

// "CAP_SYS_ADMIN" for each spelling that Docker takes, such as "sys_admin".
Result<std::string> capability_name(std::string_view spelling);

}  // namespace policyc::compiler
