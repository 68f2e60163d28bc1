#include "runtime/format/file_finder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/base/base64.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

Failure not_there() { return Failure(Error{.system_code = ENOENT}); }

// `found` has O_PATH, because merely opening a device or a FIFO can block or have an effect.
Result<Fd> reopen_regular(const Fd& found, const std::string& name) {
  struct stat status{};
  if (fstat(found.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail("{} is not a regular file", printable(name));
  }
  Fd opened(open(descriptor_path(found.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!opened) return fail_errno("cannot open {}", printable(name));
  return opened;
}

bool has_listed_content(const Fd& opened, const ListedFile& file) {
  const auto measured = measure_file(opened.get(), {file.size.bytes + 1});
  return lseek(opened.get(), 0, SEEK_SET) == 0 && measured && measured->digest == file.digest;
}

}  // namespace

FileFinder::FileFinder(std::vector<std::string> locations, std::vector<Detour> detours)
    : locations_(std::move(locations)), detours_(std::move(detours)) {}

Result<Fd> FileFinder::open_in(const std::string& place, const std::string& name) {
  if (!last_folder_ || place != last_place_) {
    Fd opened = TRY(open_file(place, O_PATH));
    struct stat status{};
    if (fstat(opened.get(), &status) != 0) return fail_errno("cannot examine {}", place);
    if (!S_ISDIR(status.st_mode))
      return base_name(place) == name ? reopen_regular(opened, name) : not_there();
    last_place_ = place;
    last_folder_ = std::move(opened);
  }
  return reopen_regular(TRY(open_beneath(last_folder_.get(), name, O_PATH)), name);
}

Result<Fd> FileFinder::open_by_detour(const Detour& detour, const std::string& name) {
  if (detour.folder && is_within(name, detour.name))
    return open_in(*detour.folder, rebased_path(name, detour.name, "."));
  if (!detour.base64 || name != detour.name) return not_there();
  const auto bytes = decode_base64(*detour.base64);
  if (!bytes) return fail("the hint for {} is not base64", printable(name));
  return memory_file(*bytes);
}

FileFinder FileFinder::elsewhere(std::function<Result<Fd>(const ListedFile&)> fetch) {
  FileFinder finder({});
  finder.fetch_ = std::move(fetch);
  return finder;
}

Result<Fd> FileFinder::open(const ListedFile& file) {
  if (fetch_) return fetch_(file);
  // A folder may hold a namesake that was left out of the request.
  std::optional<Result<Fd>> chosen;
  for (std::size_t index = 0; index < locations_.size() + detours_.size(); ++index) {
    Result<Fd> opened = index < locations_.size()
                            ? open_in(locations_[index], file.name)
                            : open_by_detour(detours_[index - locations_.size()], file.name);
    const int code = opened ? 0 : opened.error().system_code;
    if (code == ENOENT || code == ENOTDIR) continue;
    if (chosen && *chosen && has_listed_content(**chosen, file)) break;
    if (!chosen || opened) chosen = std::move(opened);
  }
  if (chosen) return std::move(*chosen);
  const std::string name = printable(file.name);
  if (locations_.empty()) return Failure(Error{"no place is given for " + name, ENOENT});
  return Failure(Error{
      fmt::format("{} is not found at {}", name, shortened(join(locations_, ", "), 400)), ENOENT});
}

}  // namespace policyc
