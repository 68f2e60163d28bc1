#include "runtime/runner/entry_check.h"

#include <fcntl.h>

#include <algorithm>

#include "runtime/base/path.h"

namespace policyc::runner {
namespace {

// Elsewhere the job sees another file, or the same one through an overlay.
bool is_likely_the_hosts(const sandbox::SandboxPlan& plan) {
  return plan.image_root.empty() && std::ranges::any_of(plan.bundle.mounts, [&](const Mount& it) {
           return it.kind == MountKind::image && it.source == it.path &&
                  is_within(plan.program, it.path);
         });
}

}  // namespace

EntryCheck::EntryCheck(const sandbox::SandboxPlan& plan) {
  if (!is_likely_the_hosts(plan)) return;
  // Opening a device could have an effect, so its kind is looked at first.
  early_file_ = open_file(plan.program, O_PATH).value_or(Fd());
  if (!early_file_ || fstat(early_file_.get(), &before_hash_) != 0 ||
      !S_ISREG(before_hash_.st_mode)) {
    return;
  }
  const auto file = open_file(descriptor_path(early_file_.get()), O_RDONLY | O_NONBLOCK);
  if (!file) return;
  const auto size = static_cast<std::uint64_t>(before_hash_.st_size);
  const auto measured = measure_file(file->get(), {size + 1});
  if (measured && measured->size.bytes == size) early_digest_ = measured->digest;
}

Result<> EntryCheck::check(const EntryProgram& approved, int program) const {
  struct stat now{};
  const bool is_hashed =
      early_digest_ && fstat(program, &now) == 0 && sandbox::is_same_version(now, before_hash_);
  const Digest digest =
      is_hashed ? *early_digest_ : TRY(measure_file(program, {largest_quantity})).digest;
  if (digest == approved.digest) return {};
  return fail("the entry program {} differs from the one that was approved ({})", approved.path,
              to_string(approved.digest));
}

}  // namespace policyc::runner
