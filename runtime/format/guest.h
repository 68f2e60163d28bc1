// The guest of a microVM: a kernel, which is kept in the store of images.
#pragma once

#include "runtime/format/bundle.h"

namespace policyc {

// The name under which a home keeps the guest that it built last.
inline constexpr const char* guest_image_name = "microvm-guest";
// A guest's two files.
inline constexpr const char* guest_kernel_name = "vmlinux";
inline constexpr const char* guest_module_name = "virtio_mmio.ko";

// For the job, or for a verifier.
bool needs_guest(const Bundle& bundle);
Failure no_guest();

}  // namespace policyc
