#include "runtime/images/unpacker/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>

#include "runtime/base/file.h"
#include "runtime/base/progress.h"
#include "runtime/images/record.h"

namespace policyc::unpacker {
namespace {

constexpr std::size_t block_size = std::size_t{64} << 10;

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

MemberKind kind_of(archive_entry* entry) {
  if (archive_entry_hardlink(entry) != nullptr) return MemberKind::hard_link;
  switch (archive_entry_filetype(entry)) {
    case AE_IFREG:
      return MemberKind::file;
    case AE_IFDIR:
      return MemberKind::folder;
    case AE_IFLNK:
      return MemberKind::link;
    default:
      return MemberKind::special;
  }
}

}  // namespace

Result<> Allowance::spend(std::uint64_t bytes) {
  if (bytes > limit_.bytes - spent_) {
    return fail("the image unpacks to more than --max-size, which is {}", to_string(limit_));
  }
  spent_ += bytes;
  return {};
}

ArchiveReader::ArchiveReader() : reader_(archive_read_new(), archive_read_free) {}

Failure ArchiveReader::failure() const {
  return fail("cannot read the archive: {}", text_of(archive_error_string(reader_.get())));
}

Result<ArchiveReader> ArchiveReader::open(int file, Packing packing, Size limit) {
  ArchiveReader opened;
  opened.limit_ = limit;
  archive* reader = opened.reader_.get();
  if (reader == nullptr) return fail("out of memory");
  if (packing != Packing::plain_tar) {
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_zstd(reader);
  }
  archive_read_support_format_empty(reader);
  if (packing == Packing::stream) {
    archive_read_support_format_raw(reader);
  } else {
    archive_read_support_format_tar(reader);
  }
  if (archive_read_open_fd(reader, file, block_size) != ARCHIVE_OK) return opened.failure();
  return opened;
}

Result<std::optional<TarMember>> ArchiveReader::next() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(reader_.get(), &entry);
  if (status == ARCHIVE_EOF) return std::nullopt;
  // Our locale is ASCII, and a name's bytes are stored as they are.
  const bool is_unconverted =
      status == ARCHIVE_WARN && failure().error().message.contains(" be converted from ");
  if (status != ARCHIVE_OK && !is_unconverted) return failure();
  if (++members_ > image_entry_limit) return fail("it has over {} members", image_entry_limit);
  // Headers and skipped members are decompressed too.
  const auto position = static_cast<std::uint64_t>(archive_filter_bytes(reader_.get(), 0));
  TRY(Allowance(limit_).spend(position));
  size_ = static_cast<std::size_t>(archive_entry_size(entry));
  extent_ = {position + (archive_entry_sparse_count(entry) == 0 ? size_ : 0)};
  const MemberKind kind = kind_of(entry);
  return TarMember{.path = text_of(archive_entry_pathname(entry)),
                   .kind = kind,
                   .target = text_of(kind == MemberKind::hard_link ? archive_entry_hardlink(entry)
                                                                   : archive_entry_symlink(entry)),
                   .is_executable = (archive_entry_perm(entry) & 0111) != 0,
                   .modified = archive_entry_mtime(entry)};
}

Result<> ArchiveReader::copy_to(int file, Allowance& allowance) {
  static std::array<char, block_size> buffer;
  std::size_t copied = 0;
  while (const la_ssize_t got = archive_read_data(reader_.get(), buffer.data(), buffer.size())) {
    if (got < 0) return failure();
    const auto length = static_cast<std::size_t>(got);
    TRY(allowance.spend(length));
    TRY(write_all(file, {buffer.data(), length}));
    note_progress({length});
    copied += length;
  }
  // libarchive fills a sparse file's holes, except one at the end.
  if (copied < size_) buffer.fill(0);
  while (copied < size_) {
    const std::size_t length = std::min(size_ - copied, buffer.size());
    TRY(allowance.spend(length));
    TRY(write_all(file, {buffer.data(), length}));
    copied += length;
  }
  return {};
}

}  // namespace policyc::unpacker
