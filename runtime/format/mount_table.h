// Everything that a job's file system holds. Parents come before their children.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/support/result.h"
#include "runtime/support/units.h"

namespace policyc {

enum class MountKind : std::uint8_t {
  image,      // `source` in the image, read-only
  host,       // `source` on the host, read-only
  device,     // the host's device `source`
  link,       // a symbolic link to `source`
  hidden,     // an empty file or folder over part of another mount
  scratch,    // private, writable, bounded by `size` and `files`
  code,       // /code
  input,      // /in/NAME; `source` is the name. If `writable`, a copy that may grow to `size`
  output,     // /out, bounded by `size` and `files`
  proc,       // /proc
  generated,  // /etc/passwd, /etc/group, /etc/hosts or /etc/resolv.conf
  supplied,   // a read-only folder that the runtime fills just before the start: a fetch, or the CA
};

struct Mount {
  MountKind kind = MountKind::image;
  std::string path;  // in the job
  std::string source{};
  bool executable = false;
  bool optional = false;  // a missing source is skipped
  Size size{};
  std::uint64_t files = 0;
  std::string rule{};  // empty for what every job has
  std::string reason{};
  bool writable = false;  // of an input
  bool operator==(const Mount&) const = default;
};

using MountTable = std::vector<Mount>;

std::string_view to_string(MountKind kind);

}  // namespace policyc
