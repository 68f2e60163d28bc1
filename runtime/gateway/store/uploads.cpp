#include "runtime/gateway/store/uploads.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "runtime/base/hasher.h"
#include "runtime/base/path.h"

namespace policyc::gateway {
namespace {

// Even an empty file takes room.
Size room_for(Size content) {
  constexpr std::uint64_t block = 4096;
  return {((content.bytes / block) + 1) * block};
}

Size room_of_upload(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? room_for({static_cast<std::uint64_t>(status.st_size)})
                                           : Size{};
}

std::vector<std::string> names_in(const std::string& folder) {
  return list_folder(folder).value_or(std::vector<std::string>{});
}

}  // namespace

Result<> check_upload_size(Size size, const UploadTerms& terms) {
  if (size <= terms.largest) return {};
  return of_kind(
      ErrorKind::too_large,
      fail("none of your policies takes a file that is larger than {}", to_string(terms.largest)));
}

Failure beyond_upload_quota(Size quota) {
  return of_kind(ErrorKind::too_large, fail("your tenant's uploads would pass `upload_bytes` ({}); "
                                            "delete some, or wait until they expire",
                                            to_string(quota)));
}

// A tenant's name may be "..".
std::string Uploads::folder_of(const std::string& tenant) const {
  return join_path(folder_, digest_of(tenant).hex().substr(0, 32));
}

Result<> Uploads::reserve(const std::string& folder, Size quota, Size size, Size& reserved) {
  const Size wanted = room_for(size);
  if (wanted <= reserved) return {};
  const std::scoped_lock lock(mutex_);
  const auto [used, is_new] = used_.try_emplace(folder);
  if (is_new) {
    for (const std::string& name : names_in(folder))
      used->second.bytes += room_of_upload(join_path(folder, name)).bytes;
  }
  const std::uint64_t more = wanted.bytes - reserved.bytes;
  if (used->second.bytes + more > quota.bytes) return beyond_upload_quota(quota);
  used->second.bytes += more;
  reserved = wanted;
  return {};
}

Result<Measured> Uploads::receive(const std::string& folder, UploadTerms terms,
                                  const BodySource& source, Size& reserved) {
  TRY(make_folders(folder, 0700));
  const Fd file = TRY(open_file(folder, O_TMPFILE | O_WRONLY, 0600));
  Hasher hasher;
  Size size;
  for (std::string_view piece = TRY(source()); !piece.empty(); piece = TRY(source())) {
    size.bytes += piece.size();
    TRY(check_upload_size(size, terms));
    TRY(reserve(folder, terms.quota, size, reserved));
    hasher.add(piece);
    TRY(write_all(file.get(), piece));
  }
  const Measured whole{hasher.finish(), size};
  // The new copy starts a new life, and mends one that a power cut has torn.
  const std::scoped_lock lock(mutex_);
  remove_file(folder, whole.digest.hex());
  if (linkat(AT_FDCWD, descriptor_path(file.get()).c_str(), AT_FDCWD,
             join_path(folder, whole.digest.hex()).c_str(), AT_SYMLINK_FOLLOW) != 0)
    return fail_errno("cannot keep the upload");
  reserved.bytes -= room_for(size).bytes;
  return whole;
}

Result<Measured> Uploads::add(const std::string& tenant, UploadTerms terms,
                              std::optional<Size> announced, const BodySource& source) {
  const std::string folder = folder_of(tenant);
  Size reserved;
  TRY(check_upload_size(announced.value_or(Size{}), terms));
  TRY(reserve(folder, terms.quota, announced.value_or(Size{}), reserved));
  Result<Measured> received = receive(folder, terms, source, reserved);
  const std::scoped_lock lock(mutex_);
  used_[folder].bytes -= std::min(used_[folder], reserved).bytes;
  return received;
}

std::optional<StoredFile> Uploads::find(const std::string& tenant, const Digest& digest) const {
  auto file = open_file(join_path(folder_of(tenant), digest.hex()), O_RDONLY | O_NOFOLLOW);
  struct stat status{};
  if (!file || fstat(file->get(), &status) != 0) return std::nullopt;
  return StoredFile{std::move(*file), {digest, {static_cast<std::uint64_t>(status.st_size)}}};
}

// It expects the lock.
bool Uploads::remove_file(const std::string& folder, const std::string& name) {
  const std::string path = join_path(folder, name);
  const Size room = room_of_upload(path);
  if (unlink(path.c_str()) != 0) return false;
  if (const auto used = used_.find(folder); used != used_.end())
    used->second.bytes -= std::min(used->second, room).bytes;
  return true;
}

bool Uploads::remove(const std::string& tenant, const Digest& digest) {
  const std::scoped_lock lock(mutex_);
  return remove_file(folder_of(tenant), digest.hex());
}

void Uploads::drop_older_than(Duration age) {
  const std::time_t cutoff = std::time(nullptr) - (age / seconds(1));
  for (const std::string& tenant : names_in(folder_)) {
    const std::string folder = join_path(folder_, tenant);
    for (const std::string& name : names_in(folder)) {
      const std::scoped_lock lock(mutex_);
      struct stat status{};
      if (lstat(join_path(folder, name).c_str(), &status) == 0 && status.st_mtime < cutoff)
        remove_file(folder, name);
    }
  }
}

}  // namespace policyc::gateway
