#include "runtime/format/file_pack.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "runtime/format/file_list.h"

namespace policyc {
namespace {

constexpr Size pack_buffer_size = kibibytes(256);

struct PackedHeader {
  Digest digest;
  std::uint32_t size = 0;
};
static_assert(sizeof(PackedHeader) == 36);

}  // namespace

Result<> PackWriter::add(const Digest& digest, std::string_view content) {
  if (content.size() > largest_packed_file.bytes) broken_invariant("a large file was packed");
  const PackedHeader header{digest, htole32(static_cast<std::uint32_t>(content.size()))};
  unwritten_.append(reinterpret_cast<const char*>(&header), sizeof header).append(content);
  return unwritten_.size() < pack_buffer_size.bytes ? Result<>() : flush();
}

Result<> PackWriter::flush() {
  if (unwritten_.empty()) return {};
  if (!file_) file_ = TRY(open_file(path_, O_WRONLY | O_CREAT | O_EXCL, 0600));
  TRY(write_all(file_.get(), unwritten_));
  unwritten_.clear();
  return {};
}

Result<std::optional<std::string>> PackWriter::finish() {
  TRY(flush());
  return file_ ? std::optional(path_) : std::nullopt;
}

Result<PackReader> PackReader::open(const std::string& path) {
  PackReader pack;
  // Opening a device could have an effect, so its kind is looked at first.
  const Fd found = TRY(open_file(path, O_PATH));
  struct stat status{};
  if (fstat(found.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return fail("{} is not a regular file", path);
  pack.file_ = TRY(open_file(descriptor_path(found.get()), O_RDONLY));
  PackedHeader header;
  off_t offset = 0;
  for (std::size_t count = 0; offset < status.st_size; ++count) {
    if (count == listed_file_limit ||
        pread(pack.file_.get(), &header, sizeof header, offset) != sizeof header ||
        le32toh(header.size) > largest_packed_file.bytes)
      return fail("{} is damaged", path);
    const Entry entry{offset + off_t{sizeof header}, le32toh(header.size)};
    pack.entries_.emplace(header.digest, entry);
    offset = entry.offset + entry.size;
  }
  return pack;
}

std::optional<std::string> PackReader::read(const Digest& digest) const {
  const auto found = entries_.find(digest);
  if (found == entries_.end()) return std::nullopt;
  const auto [offset, size] = found->second;
  std::string content(size, '\0');
  if (pread(file_.get(), content.data(), size, offset) != std::ssize(content)) return std::nullopt;
  return content;
}

}  // namespace policyc
