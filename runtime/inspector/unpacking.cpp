#include "runtime/inspector/unpacking.h"

#include <archive.h>

#include <array>
#include <utility>

#include "runtime/inspector/signatures.h"
#include "runtime/base/text.h"

namespace policyc::inspector {
namespace {

constexpr std::size_t piece_size = std::size_t{64} * 1024;

// In the order of Compression. One that would start another program does not return ARCHIVE_OK.
constexpr std::array enable_filter{
    archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
    archive_read_support_filter_xz, archive_read_support_filter_zstd};

}  // namespace

ArchiveReader new_archive_reader() {
  ArchiveReader reader(archive_read_new(), archive_read_free);
  if (!reader) broken_invariant("there is no memory for an archive reader");
  return reader;
}

Failure archive_failure(archive* reader) {
  const char* message = archive_error_string(reader);
  return fail("it is damaged: {}",
              printable(shortened(trim(message != nullptr ? message : "cut short"), 200)));
}

Result<std::string_view> read_piece(archive* reader, std::string& buffer) {
  buffer.resize(piece_size);
  const la_ssize_t length = archive_read_data(reader, buffer.data(), buffer.size());
  if (length < 0) return archive_failure(reader);
  return std::string_view(buffer.data(), static_cast<std::size_t>(length));
}

Result<Unpacker> Unpacker::open(std::string_view bytes) {
  Unpacker unpacker;
  unpacker.bytes_ = bytes;
  const std::optional<Compression> compression = compression_of(bytes);
  if (!compression) return unpacker;

  unpacker.reader_ = new_archive_reader();
  archive* reader = unpacker.reader_.get();
  archive_entry* entry = nullptr;
  if (enable_filter.at(std::to_underlying(*compression))(reader) != ARCHIVE_OK ||
      archive_read_support_format_raw(reader) != ARCHIVE_OK ||
      archive_read_support_format_empty(reader) != ARCHIVE_OK ||
      archive_read_open_memory(reader, bytes.data(), bytes.size()) != ARCHIVE_OK) {
    return archive_failure(reader);
  }
  // libarchive stacks filters by itself, and the bytes between two would go uncounted.
  if (archive_filter_count(reader) > 2) return fail("it is compressed more than once");
  if (archive_filter_count(reader) < 2) return fail("its compression header is damaged");
  const int status = archive_read_next_header(reader, &entry);
  if (status == ARCHIVE_OK) return unpacker;
  if (status != ARCHIVE_EOF) return archive_failure(reader);
  if (std::cmp_not_equal(archive_filter_bytes(reader, -1), bytes.size())) {
    return fail("there is data after the compressed stream");
  }
  return Unpacker();
}

Result<std::string_view> Unpacker::next() {
  if (!reader_) {
    const std::string_view piece = bytes_.substr(0, piece_size);
    bytes_.remove_prefix(piece.size());
    return piece;
  }
  const std::string_view piece = TRY(read_piece(reader_.get(), buffer_));
  if (piece.empty() && std::cmp_not_equal(archive_filter_bytes(reader_.get(), -1), bytes_.size())) {
    return fail("there is data after the compressed stream");
  }
  return piece;
}

}  // namespace policyc::inspector
