// Everything that a job's file system holds. Parents come before their children.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/base/units.h"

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
  generated,  // a file that the runtime writes, such as /etc/passwd
  supplied,   // a read-only folder that the runtime fills just before the start: a fetch, or the CA
  terminals,  // a private /dev/pts, with room for `files` pseudo-terminals
  layer,      // `source` is its name. If `writable`, an overlay that takes `size` and `files` more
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
  bool writable = false;  // of an input or a layer
  bool operator==(const Mount&) const = default;
};

using MountTable = std::vector<Mount>;

enum class Access : std::uint8_t { read, write, execute };

// An `assert never` was proved on the assumption that no link of the host leads from `path`.
struct AssertedPath {
  std::string path;  // the assertion's pattern, up to the first name with a wildcard
  Access access = Access::read;
  std::string rule{};
  bool operator==(const AssertedPath&) const = default;
};

struct UsualLink {
  std::string_view path;
  std::string_view target;
};

// The compiler cannot see a host's symbolic links, but nearly every distribution has these. So it
// allows for them, and they are the only ones that the runtime follows.
inline constexpr auto usual_links = std::to_array<UsualLink>({
    {"/bin", "/usr/bin"},
    {"/lib", "/usr/lib"},
    {"/lib64", "/usr/lib64"},
    {"/sbin", "/usr/sbin"},
    {"/var/run", "/run"},
});

// A job has these empty. They tell of the host or of its user, and no ordinary program needs them.
inline constexpr auto revealing_proc_files = std::to_array<std::string_view>(
    {"/proc/cmdline", "/proc/keys", "/proc/kallsyms", "/proc/interrupts"});

inline constexpr std::string_view terminal_folder = "/dev/pts";
inline constexpr std::string_view own_terminal_device = "/dev/tty";

inline constexpr std::string_view online_cores_path = "/sys/devices/system/cpu/online";
inline constexpr std::string_view possible_cores_path = "/sys/devices/system/cpu/possible";
inline constexpr std::string_view present_cores_path = "/sys/devices/system/cpu/present";

// A mount at "/" leaves these out.
inline constexpr auto own_root_folders = std::to_array<std::string_view>({"dev", "in"});

// A `read` or an `execute`.
bool is_tree(const Mount& mount);
// Does the mount bring in files of the host or of an image?
bool has_source(const Mount& mount);
// An input of which the job gets a copy.
bool is_writable_input(const Mount& mount);
// Is it an optional part of /etc that a standard profile mounts? Those are there for every
// distribution and every policy, so they give way to whatever else has their place.
bool is_standard_setting(const Mount& mount);
// The source's name for `path`, which is at or beneath the mount.
std::string source_at(const Mount& mount, std::string_view path);
bool gives(const Mount& mount, Access access);
// "/usr/bin/tar" for "/bin/tar". A path that passes none of `usual_links` stays as it is.
std::string through_usual_link(const std::string& path);
// Did the compiler allow for the path `written` leading to `real`?
bool is_as_compiled(const std::string& written, const std::string& real);

std::string_view to_string(MountKind kind);
std::string_view to_string(Access access);

}  // namespace policyc
