#include "runtime/sandbox/linux/entry_check.h"

#include <fcntl.h>

#include <algorithm>

#include "runtime/base/path.h"
#include "runtime/sandbox/guest/entry_program.h"

namespace policyc::sandbox {
namespace {

// Elsewhere the job sees another file, or the same one through an overlay.
bool is_likely_the_hosts(const SandboxSpec& spec, const std::string& program) {
  return spec.image_root.empty() && std::ranges::any_of(spec.bundle.mounts, [&](const Mount& it) {
           return it.kind == MountKind::image && it.source == it.path &&
                  is_within(program, it.path);
         });
}

}  // namespace

EntryCheck::EntryCheck(const SandboxSpec& spec, std::string path) : path_(std::move(path)) {
  if (!is_likely_the_hosts(spec, path_)) return;
  // Opening a device could have an effect, so its kind is looked at first.
  early_file_ = open_file(path_, O_PATH).value_or(Fd());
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

Result<> EntryCheck::check(int program, const Digest& approved) const {
  struct stat now{};
  if (fstat(program, &now) != 0 || !S_ISREG(now.st_mode))
    return fail("the sandbox did not show its entry program");
  const Digest digest = early_digest_ && is_same_version(now, before_hash_)
                            ? *early_digest_
                            : TRY(measure_file(program, {largest_quantity})).digest;
  if (digest == approved) return {};
  return fail("the entry program {} differs from the one that was approved ({})", path_,
              to_string(approved));
}

}  // namespace policyc::sandbox
