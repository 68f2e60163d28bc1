// All that a guest is told once it is restored. Its snapshot knows nothing of any job.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/guest.h"
#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/guest/launcher_terms.h"

namespace policyc::sandbox {

struct GuestSetup {
  std::string seed;  // for the kernel's random numbers
  Limits limits;
  std::vector<Listener> listeners{};
  std::vector<RestrictedPlace> places{};
  std::vector<std::string> own_mounts{};  // see `own_kernel_mounts`
};

std::string encode_setup(const GuestSetup& setup);
Result<GuestSetup> decode_setup(std::string_view bytes);

// The guest is served the job's tree twice. From its root, only files that may be executed can be
// opened. Beneath this name all can, and the guest mounts none of that as executable. So a job that
// gets the guest's kernel to drop a `noexec` mount finds files there that it cannot open.
inline constexpr std::string_view readable_tree_name = ".readable";

// What policyc-bridge finds open when it starts. 2 is the log.
inline constexpr int bridge_launcher_descriptor = 0;
inline constexpr int bridge_link_descriptor = 1;
inline constexpr int bridge_setup_descriptor = 3;
inline constexpr Size setup_size_limit = mebibytes(64);

}  // namespace policyc::sandbox
