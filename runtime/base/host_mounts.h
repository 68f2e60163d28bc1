// The mounts of this process, and the further names that bind mounts give to a file.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/result.h"

namespace policyc {

struct HostMount {
  std::string device;  // equal for all mounts of one file system
  std::string root;    // what is mounted, as a path in that file system
  std::string point;
};

struct Alias {
  std::string path;
  std::string original;  // the path that was asked about, or one beneath it
};

// Every path is absolute, with its links resolved.
class HostMounts {
 public:
  static Result<HostMounts> read();

  [[nodiscard]] const std::vector<HostMount>& all() const { return mounts_; }
  // Null in a chroot, for a path on a mount that lies outside it.
  [[nodiscard]] const HostMount* holding(const std::string& path) const;
  // Each place that shows `path` or a part of it, starting with `path`, which need not exist.
  [[nodiscard]] std::vector<Alias> aliases_of(const std::string& path) const;

 private:
  std::vector<HostMount> mounts_;
};

}  // namespace policyc
