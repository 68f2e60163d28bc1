// One entry of a mount table, as this host will carry it out.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/format/mount_table.h"

namespace policyc::sandbox {

// What a job finds at one path of a mounted tree, in place of what the source has there.
struct Cover {
  enum class Kind : std::uint8_t {
    passage,  // the source's own folder, on the way to another cover
    nothing,
    empty_file,
    empty_folder,
    link,
  };
  Kind kind = Kind::nothing;
  std::string link_target{};
};

using Mask = std::map<std::string, Cover, std::less<>>;  // by path in the job

struct PreparedMount {
  Mount mount;            // a link, if the job is given the link that its source is
  std::size_t index = 0;  // in the bundle's table
  Fd source{};            // O_PATH; open for image, host, device and layer mounts
  // Where the source lies, or the link that was found there. No folder on the way is a link.
  std::string real_source{};
  std::string link_destination{};  // where that link leads, if the job must find the same there
  bool is_in_image = false;
  bool is_folder = true;
  bool is_detached = false;  // `source` is a mount that is attached nowhere
  // Holds only what the administrator installed or an image brought, so seldom a socket.
  bool is_system_tree = false;
  bool is_covered = false;  // the table hides exactly this path
  bool is_in_mask = false;  // a `hide` or a link that the tree around it carries out
  Mask mask{};
};

using PreparedMounts = std::vector<PreparedMount>;  // parents first

// For each mount, the index of the nearest one that holds it, or of itself if there is none.
std::vector<std::size_t> holders_of(const PreparedMounts& mounts);

bool is_hidden(const MountTable& table, const std::string& path);
// "cannot mount /usr (std.base:7)"
std::string cannot_mount(const Mount& mount);

}  // namespace policyc::sandbox
