// The compiler judges paths by name, and cannot see a host's or an image's symbolic links. Where
// one gives a hidden or asserted file a second name, its answers would be false, so the job is
// refused.
#pragma once

#include <optional>

#include "runtime/format/bundle.h"
#include "runtime/sandbox/linux/prepared_mount.h"

namespace policyc::sandbox {

// An image's links are followed as if it were the root, so none leads to the host.
struct SourceRoots {
  Fd host;
  Fd image{};  // closed if the job runs on the host's files

  [[nodiscard]] int of(bool is_in_image) const { return (is_in_image ? image : host).get(); }
};

Failure leads_elsewhere(const std::string& real);

// Where this mount shows the job the file `real` or a part of it, unless that place is hidden.
std::optional<std::string> find_in_job(const MountTable& table, const PreparedMount& prepared,
                                       const std::string& real);

Result<> check_unseen_links(const Bundle& bundle, const PreparedMounts& mounts,
                            const SourceRoots& roots);

}  // namespace policyc::sandbox
