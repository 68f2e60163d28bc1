#include "runtime/images/stamps.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

// In bytes of the file. An entry takes about 40 more than its path.
constexpr std::size_t always_checked = 6144;
constexpr std::size_t sampled = 2048;
constexpr Duration between_full_walks = seconds(60);

// What nearly every job uses comes first, and then whatever is nearest the root.
std::size_t rank_of(const Stamp& stamp) {
  if (stamp.path == "/") return 0;
  const std::string name = base_name(stamp.path);
  const bool is_vital = name.starts_with("ld-linux") || name.starts_with("ld-musl") ||
                        name.starts_with("libc.so") || name.starts_with("ld.so.");
  return is_vital ? 1 : 1 + static_cast<std::size_t>(std::ranges::count(stamp.path, '/'));
}

std::string read_part(int file, std::size_t offset, std::size_t length) {
  std::string part(length, '\0');
  const ssize_t got = pread(file, part.data(), length, static_cast<off_t>(offset));
  part.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return part;
}

// Each entry is the stamp, the path and a NUL. Whatever is cut off at either end is passed over.
bool entries_hold(int root, std::string_view part) {
  const auto entries = split(part, '\0');
  for (std::size_t i = 1; i + 1 < entries.size(); ++i) {
    const std::size_t slash = entries[i].find('/');
    if (slash == std::string_view::npos) return false;
    const std::string path(entries[i].substr(slash + 1));
    struct stat status{};
    if (fstatat(root, path.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 ||
        stamp_of(status) != entries[i].substr(0, slash)) {
      return false;
    }
  }
  return true;
}

// With the length, a file that was cut short does not pass for that of a smaller tree.
std::string heading(const Digest& contents, std::size_t file_size) {
  return fmt::format("{} {:016x}", contents.hex(), file_size) + '\0';
}

}  // namespace

std::string stamp_of(const struct stat& status) {
  return fmt::format("{:x} {:x} {:x}.{:x} ", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

std::string stamps_text(const Digest& contents, std::vector<Stamp> stamps) {
  std::ranges::stable_sort(stamps, {}, rank_of);
  std::string entries;
  for (const Stamp& stamp : stamps) entries += stamp.stamp + stamp.path + '\0';
  return heading(contents, heading(contents, 0).size() + entries.size()) + entries;
}

bool stamps_hold(int folder, int root, const Digest& contents, StampCheck check) {
  const auto file = open_beneath(folder, "stamps", O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (!file || fstat(file->get(), &status) != 0) return false;
  const auto size = static_cast<std::size_t>(status.st_size);
  const std::string start = read_part(file->get(), 0, always_checked);
  if (!start.starts_with(heading(contents, size)) || !entries_hold(root, start)) return false;
  if (size <= always_checked) return true;

  // The file's own modification time says when all of it last held.
  const Duration age = current_time() - Timestamp(seconds(status.st_mtim.tv_sec));
  std::size_t random = 0;
  const bool is_recent = age >= Duration::zero() && age < between_full_walks;
  if ((check == StampCheck::sample || (check == StampCheck::recent && is_recent)) &&
      getrandom(&random, sizeof random, 0) == sizeof random) {
    const std::size_t first = always_checked - sampled;
    return entries_hold(root, read_part(file->get(), first + (random % (size - first)), sampled));
  }
  const auto all = read_all(file->get(), {size});
  if (!all || !entries_hold(root, *all)) return false;
  futimens(file->get(), nullptr);
  return true;
}

}  // namespace policyc
