#include "runtime/format/file_list.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/base/json_fields.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t name_length_limit = 1024;
constexpr int link_hop_limit = 40;  // the kernel's

const ListedFile* find_listed(const FileList& files, std::string_view name) {
  const auto found = std::ranges::lower_bound(files, name, {}, &ListedFile::name);
  return found != files.end() && found->name == name ? &*found : nullptr;
}

// Walks `target` from the folder `place` as the kernel would, through the list's other links: with
// `a → .` in the list, `a/..` leaves the folder although its text does not. Nothing if it leaves.
std::optional<std::string> follow(const FileList& files, std::string place, std::string_view target,
                                  int& hops) {
  if (target.starts_with('/') || ++hops > link_hop_limit) return std::nullopt;
  for (const std::string_view segment : split(target, '/')) {
    if (segment.empty() || segment == ".") continue;
    if (segment == "..") {
      if (place == ".") return std::nullopt;
      place = parent_path(place);
      continue;
    }
    std::string next = place == "." ? std::string(segment) : join_path(place, segment);
    const ListedFile* file = next.size() <= name_length_limit ? find_listed(files, next) : nullptr;
    if (file != nullptr && file->link_target) {
      auto followed = follow(files, place, *file->link_target, hops);
      if (!followed) return std::nullopt;
      next = std::move(*followed);
    }
    place = std::move(next);
  }
  return place;
}

bool is_plain_text(std::string_view text) {
  for (; !text.empty();) {
    const auto point = decode_utf8(text);
    if (!point || is_control(point->value)) return false;
    text.remove_prefix(point->length);
  }
  return true;
}

Result<> check_file(const FileList& files, const ListedFile& file) {
  if (file.name.size() > name_length_limit) {
    return fail("the name is longer than {} bytes", name_length_limit);
  }
  if (!is_normal_relative(file.name)) return fail("the name is not a plain relative path");
  if (!is_plain_text(file.name)) return fail("the name has control characters or is not UTF-8");
  for (auto folder = parent_path(file.name); folder != "."; folder = parent_path(folder)) {
    if (find_listed(files, folder) != nullptr) return fail("{} is not a folder", folder);
  }
  if (file.digest.has_value() == file.link_target.has_value()) {
    return fail("it needs either a digest or a link target");
  }
  if (!file.link_target) return {};

  const std::string& target = *file.link_target;
  if (target.empty() || target.size() > name_length_limit || !is_plain_text(target) ||
      file.size.bytes != 0 || file.executable) {
    return fail("the link is not well formed");
  }
  if (int hops = 0; !follow(files, parent_path(file.name), target, hops)) {
    return fail("the link to {} {}", target,
                hops > link_hop_limit ? "goes round in a circle" : "leaves its folder");
  }
  return {};
}

// O_PATH, because merely opening a device or a FIFO can block or have an effect.
Result<Fd> find_at(const std::string& location, const ListedFile& file) {
  Fd place = TRY(open_file(location, O_PATH));
  struct stat status{};
  if (fstat(place.get(), &status) != 0) return fail_errno("cannot examine {}", location);
  if (S_ISDIR(status.st_mode)) return open_beneath(place.get(), file.name, O_PATH);
  if (base_name(location) == file.name) return place;
  return Failure(Error{.system_code = ENOENT});
}

Result<Fd> open_at_location(const std::string& location, const ListedFile& file) {
  const Fd found = TRY(find_at(location, file));
  struct stat status{};
  if (fstat(found.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail("{} is not a regular file", file.name);
  }
  Fd opened(open(descriptor_path(found.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!opened) return fail_errno("cannot open {}", file.name);
  return opened;
}

bool has_listed_content(const Fd& opened, const ListedFile& file) {
  const auto measured = measure_file(opened.get(), {file.size.bytes + 1});
  return lseek(opened.get(), 0, SEEK_SET) == 0 && measured && measured->digest == file.digest;
}

}  // namespace

Result<> check_file_list(const FileList& files) {
  const auto disorder = std::ranges::adjacent_find(files, std::greater_equal{}, &ListedFile::name);
  if (disorder != files.end()) {
    return fail("{} is listed twice or out of order", shortened(disorder->name, 200));
  }
  for (const ListedFile& file : files) {
    if (auto checked = check_file(files, file); !checked) {
      return within(shortened(file.name, 200), std::move(checked));
    }
  }
  return {};
}

Digest digest_of(const FileList& files) { return digest_of(canonical_json(encode(files))); }

Size total_size(const FileList& files) {
  Size total;
  for (const ListedFile& file : files) {
    total.bytes = std::min(total.bytes + file.size.bytes, largest_quantity);
  }
  return total;
}

Result<Fd> open_listed_file(const std::vector<std::string>& locations, const ListedFile& file) {
  // A folder may hold a namesake that was left out of the request.
  std::optional<Result<Fd>> chosen;
  for (const std::string& location : locations) {
    Result<Fd> opened = open_at_location(location, file);
    const int code = opened ? 0 : opened.error().system_code;
    if (code == ENOENT || code == ENOTDIR) continue;
    if (chosen && *chosen && has_listed_content(**chosen, file)) break;
    if (!chosen || opened) chosen = std::move(opened);
  }
  if (chosen) return std::move(*chosen);
  if (locations.empty()) return Failure(Error{"no place is given for " + file.name, ENOENT});
  return Failure(
      Error{fmt::format("{} is not found at {}", file.name, shortened(join(locations, ", "), 400)),
            ENOENT});
}

}  // namespace policyc
