#include "runtime/base/host_mounts.h"

#include <sys/stat.h>

#include <cerrno>
#include <charconv>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

// The kernel writes white space and backslashes as a backslash and three octal digits.
std::string unescaped(std::string_view field) {
  std::string path;
  while (!field.empty()) {
    const bool is_escape = field.front() == '\\' && field.size() >= 4;
    char letter = field.front();
    if (is_escape) std::from_chars(&field[1], &field[3] + 1, letter, 8);
    path += letter;
    field.remove_prefix(is_escape ? 4 : 1);
  }
  return path;
}

// A later mount may cover an alias. What cannot be examined, or is yet to be made, counts as the
// same.
bool is_another_file(const Alias& alias) {
  struct stat one{};
  struct stat other{};
  if (stat(alias.original.c_str(), &one) != 0) return false;
  if (stat(alias.path.c_str(), &other) != 0) return errno == ENOENT;
  return one.st_dev != other.st_dev || one.st_ino != other.st_ino;
}

}  // namespace

Result<HostMounts> HostMounts::read() {
  const std::string table = TRY(read_file("/proc/self/mountinfo", mebibytes(64)));
  HostMounts mounts;
  // Lines like "36 35 98:0 ROOT MOUNT_POINT rw - ext4 /dev/vda rw".
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 5) continue;
    mounts.mounts_.push_back({std::string(fields[2]), unescaped(fields[3]), unescaped(fields[4])});
  }
  return mounts;
}

const HostMount* HostMounts::holding(const std::string& path) const {
  const HostMount* deepest = nullptr;
  for (const HostMount& mount : mounts_) {
    if (is_within(path, mount.point) &&
        (deepest == nullptr || mount.point.size() >= deepest->point.size())) {
      deepest = &mount;
    }
  }
  return deepest;
}

std::vector<Alias> HostMounts::aliases_of(const std::string& path) const {
  std::vector<Alias> aliases{{path, path}};
  // The table does not say which mounts are covered, so each on the way is tried.
  for (const HostMount& own : mounts_) {
    if (!is_within(path, own.point)) continue;
    const std::string inner = rebased_path(path, own.point, own.root);
    for (const HostMount& other : mounts_) {
      if (other.device != own.device) continue;
      Alias alias;
      if (is_within(inner, other.root)) {
        alias = {rebased_path(inner, other.root, other.point), path};
      } else if (is_within(other.root, inner)) {
        alias = {other.point, rebased_path(other.root, inner, path)};
      }
      if (!alias.path.empty() && alias.path != path && !is_another_file(alias))
        aliases.push_back(std::move(alias));
    }
  }
  return aliases;
}

}  // namespace policyc
