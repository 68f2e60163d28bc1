// libarchive reads the members, but it forgives much that another tool would read differently, and
// it bounds nothing. So the bytes are watched on both sides of it. For a .tar.gz:
//
//   bytes → Unpacker → TarStream → libarchive's tar reader → MemberWalk → the visitor
//
// Unpacker undoes one compression and no more. TarStream sees what the tar reader would skip, such
// as data after the end. MemberWalk counts what really comes out, whatever the headers declare. A
// zip has no stream to watch: `read_zip_layout` has checked its structure beforehand.
#include "runtime/inspector/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/base/text.h"
#include "runtime/inspector/names.h"
#include "runtime/inspector/signatures.h"

namespace policyc::inspector {
namespace {

constexpr std::size_t piece_size = std::size_t{64} * 1024;

// In the order of Compression. One that would start another program does not return ARCHIVE_OK.
constexpr std::array enable_filter{
    archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
    archive_read_support_filter_xz, archive_read_support_filter_zstd};

using ArchiveReader = std::unique_ptr<archive, int (*)(archive*)>;

// It knows no format and no filter yet.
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

// The next piece of the current member, placed in `buffer`. Empty at the member's end.
Result<std::string_view> read_piece(archive* reader, std::string& buffer) {
  buffer.resize(piece_size);
  const la_ssize_t length = archive_read_data(reader, buffer.data(), buffer.size());
  if (length < 0) return archive_failure(reader);
  return std::string_view(buffer.data(), static_cast<std::size_t>(length));
}

// Gives bytes piece by piece, decompressed if they are gzip, bzip2, xz or zstd.
class Unpacker {
 public:
  static Result<Unpacker> open(std::string_view bytes);
  // Empty at the end. A piece lasts until the next call, and all but the last hold 64KiB.
  Result<std::string_view> next();

 private:
  std::string_view bytes_;
  ArchiveReader reader_{nullptr, nullptr};
  std::string buffer_;
};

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

// Headers and padding do not count as `expanded`, so they have a bound of their own.
constexpr std::int64_t tar_framing_base = std::int64_t{4} << 20;
constexpr std::int64_t tar_framing_per_entry = std::int64_t{16} << 10;
// Tools write 1KiB or 10KiB.
constexpr std::size_t longest_empty_tar = std::size_t{16} << 10;

Result<> count_entry(ArchiveBudget& budget) {
  if (++budget.entries <= budget.limits.entries) return {};
  return fail("the archive has more members than `entries`, which is {}", budget.limits.entries);
}

Result<> check_room(const ArchiveBudget& budget, std::uint64_t bytes) {
  if (bytes <= budget.limits.expanded.bytes - budget.expanded) return {};
  return fail("the archive unpacks to more than `expanded`, which is {}",
              to_string(budget.limits.expanded));
}

Result<> count_bytes(ArchiveBudget& budget, std::uint64_t bytes) {
  TRY(check_room(budget, bytes));
  budget.expanded += bytes;
  return {};
}

Result<> check_mode(mode_t mode) {
  if (S_ISDIR(mode)) return {};
  if ((mode & S_IFMT) != 0 && !S_ISREG(mode)) {
    return fail("it is a {}, not a regular file", name_of_file_kind(mode));
  }
  if ((mode & (S_ISUID | S_ISGID)) != 0) return fail("it has a set-id bit");
  return {};
}

Result<> check_member_kind(archive_entry* entry) {
  if (archive_entry_hardlink(entry) != nullptr) return fail("it is a hard link");
  if (archive_entry_is_encrypted(entry) != 0) return fail("it is encrypted");
  if (archive_entry_sparse_count(entry) != 0) return fail("it is a sparse file");
  if (archive_entry_filetype(entry) == 0) return fail("it is not a regular file");
  archive_entry_xattr_reset(entry);
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
    const std::string_view attribute = name;
    if (attribute.starts_with("user.") || attribute.starts_with("com.apple.")) continue;
    return fail("it has the extended attribute {}", printable(shortened(attribute, 100)));
  }
  return check_mode(archive_entry_mode(entry));
}

// Null at the end.
Result<archive_entry*> next_entry(archive* reader) {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(reader, &entry);
  if (status == ARCHIVE_EOF) return nullptr;
  if (status == ARCHIVE_OK) return entry;
  // Our locale is ASCII. We judge the bytes of a name, so it need not be converted.
  // libarchive gives this warning no code of its own.
  const char* message = archive_error_string(reader);
  if (status == ARCHIVE_WARN && message != nullptr &&
      std::string_view(message).contains(" be converted from ")) {
    return entry;
  }
  return archive_failure(reader);
}

struct Member {
  std::string_view name;
  archive_entry* entry;
  std::uint64_t size;  // as declared
};

class MemberWalk {
 public:
  MemberWalk(archive* reader, ArchiveBudget& budget, const MemberVisitor& visit)
      : reader_(reader), budget_(budget), visit_(visit) {}

  Result<> take(const Member& member) {
    TRY(count_entry(budget_));
    return within("member " + printable(shortened(member.name, 100)), judge(member));
  }
  [[nodiscard]] Result<> finish() const { return names_.check_together(); }

 private:
  Result<> judge(const Member& member) {
    TRY(check_member_kind(member.entry));
    const bool is_folder = archive_entry_filetype(member.entry) == AE_IFDIR;
    TRY(names_.add(member.name, is_folder));
    if (is_folder && member.size != 0) return fail("it is a folder with content");
    const std::string content = TRY(read_content(member.size));
    return is_folder ? Result<>() : visit_(member.name, content);
  }

  // The declared size gives a quick refusal, but what counts is what really comes out.
  Result<std::string> read_content(std::uint64_t size) {
    TRY(check_room(budget_, size));
    std::string content;
    content.reserve(std::min(size, mebibytes(256).bytes));
    while (content.size() <= size) {
      const std::string_view piece = TRY(read_piece(reader_, buffer_));
      if (piece.empty()) break;
      TRY(count_bytes(budget_, piece.size()));
      content += piece;
    }
    if (content.size() != size)
      return fail("its size is not the declared {}", count_of(size, "byte"));
    return content;
  }

  archive* reader_;
  ArchiveBudget& budget_;
  const MemberVisitor& visit_;
  MemberNames names_;
  std::string buffer_;
};

// Feeds the tar reader, and watches the stream for what that reader would pass over.
class TarStream {
 public:
  TarStream(Unpacker unpacker, ArchiveBudget& budget, const StreamWatcher& watch)
      : unpacker_(std::move(unpacker)), budget_(budget), watch_(watch) {}

  static la_ssize_t supply(archive* /*reader*/, void* self, const void** start) {
    auto& stream = *static_cast<TarStream*>(self);
    const Result<std::string_view> piece = stream.next();
    if (!piece) {
      stream.failure = piece.error();
      return ARCHIVE_FATAL;
    }
    *start = piece->data();
    return std::ssize(*piece);
  }

  Result<> check_only_zeros_after(std::int64_t offset) {
    while (end_of_data_ <= offset) {
      if (TRY(next()).empty()) return {};
    }
    return fail("there is data after the end of the archive");
  }

  std::optional<Error> failure;

 private:
  Result<std::string_view> next() {
    const std::string_view piece = TRY(unpacker_.next());
    TRY(watch_(piece));
    if (const std::size_t last = piece.find_last_not_of('\0'); last != std::string_view::npos) {
      end_of_data_ = position_ + static_cast<std::int64_t>(last) + 1;
    }
    for (std::size_t offset = 0; offset < piece.size(); offset += tar_block_size) {
      TRY(watch_global_headers(piece.substr(offset, tar_block_size)));
    }
    position_ += std::ssize(piece);
    budget_.tar_framing += std::ssize(piece);
    const auto entries = static_cast<std::int64_t>(budget_.entries);
    if (budget_.tar_framing <= tar_framing_base + (entries * tar_framing_per_entry)) return piece;
    return fail("it has too much in headers and padding");
  }

  // libarchive ignores a global pax header, but other tools let it rename or resize the members.
  // Only a single comment may be there, which is what git writes.
  Result<> watch_global_headers(std::string_view block) {
    if (const std::optional<std::size_t> size = std::exchange(global_header_size_, std::nullopt)) {
      if (block.starts_with(fmt::format("{} comment=", *size))) return {};
      return fail("it has a global header that is more than a comment");
    }
    if (block.size() == tar_block_size && block[156] == 'g' && starts_with_tar_header(block)) {
      std::size_t size = 0;
      std::from_chars(&block[124], &block[136], size, 8);
      global_header_size_ = size;
    }
    return {};
  }

  Unpacker unpacker_;
  ArchiveBudget& budget_;
  const StreamWatcher& watch_;
  std::optional<std::size_t> global_header_size_;
  std::int64_t position_ = 0;
  std::int64_t end_of_data_ = 0;
};

Result<> walk_tar_members(TarStream& stream, ArchiveBudget& budget, const MemberVisitor& visit) {
  const ArchiveReader owner = new_archive_reader();
  archive* reader = owner.get();
  if (archive_read_support_format_tar(reader) != ARCHIVE_OK ||
      archive_read_open(reader, &stream, nullptr, TarStream::supply, nullptr) != ARCHIVE_OK) {
    return archive_failure(reader);
  }
  MemberWalk walk(reader, budget, visit);
  while (archive_entry* entry = TRY(next_entry(reader))) {
    const char* path = archive_entry_pathname(entry);
    std::string_view name = path != nullptr ? path : "";
    if (name.starts_with("./") && name.size() > 2) name.remove_prefix(2);
    const auto size = static_cast<std::uint64_t>(archive_entry_size(entry));
    // A size beyond the limit is refused before anything is read.
    budget.tar_framing -= static_cast<std::int64_t>(std::min(size, budget.limits.expanded.bytes));
    TRY(walk.take({name, entry, size}));
  }
  TRY(stream.check_only_zeros_after(archive_filter_bytes(reader, 0)));
  return walk.finish();
}

}  // namespace

bool is_tar(std::string_view bytes, bool is_expected) {
  Result<Unpacker> unpacker = Unpacker::open(bytes);
  if (!unpacker) return false;
  const std::string_view start = unpacker->next().value_or("");
  if (starts_with_tar_header(start)) return true;
  if (start.size() < 2 * tar_block_size || start.find_first_not_of('\0') != start.npos)
    return false;
  // Compressed zeros are an archive either way, so what they cost must not depend on the types.
  return compression_of(bytes) ? start.size() <= longest_empty_tar : is_expected;
}

Result<> walk_zip(std::string_view bytes, const std::vector<ZipEntry>& layout,
                  ArchiveBudget& budget, const MemberVisitor& visit) {
  if (layout.empty()) return {};
  // Before libarchive sees them, because it unpacks a link's target along with the header.
  ArchiveBudget declared = budget;
  for (const ZipEntry& entry : layout) {
    TRY(count_entry(declared));
    TRY(count_bytes(declared, entry.size));
    TRY(within("member " + printable(shortened(entry.name, 100)), check_mode(entry.mode)));
  }
  const ArchiveReader owner = new_archive_reader();
  archive* reader = owner.get();
  if (archive_read_support_format_zip_seekable(reader) != ARCHIVE_OK ||
      archive_read_open_memory(reader, bytes.data(), bytes.size()) != ARCHIVE_OK) {
    return archive_failure(reader);
  }
  MemberWalk walk(reader, budget, visit);
  for (const ZipEntry& described : layout) {
    archive_entry* entry = TRY(next_entry(reader));
    if (entry == nullptr) return fail("it has fewer members than its central directory lists");
    TRY(walk.take({described.name, entry, described.size}));
  }
  if (TRY(next_entry(reader)) != nullptr) {
    return fail("it has more members than its central directory lists");
  }
  return walk.finish();
}

Result<> walk_tar(std::string_view bytes, ArchiveBudget& budget, const MemberVisitor& visit,
                  const StreamWatcher& watch) {
  TarStream stream(TRY(Unpacker::open(bytes)), budget, watch);
  const Result<> walked = walk_tar_members(stream, budget, visit);
  if (stream.failure) return Failure(*stream.failure);
  return walked;
}

Result<std::string> decompress(std::string_view bytes, ArchiveBudget& budget) {
  TRY(count_entry(budget));
  // Nothing declares the size. Counting first means that a bomb is never held in memory.
  std::size_t size = 0;
  for (Unpacker counter = TRY(Unpacker::open(bytes));;) {
    const std::size_t length = TRY(counter.next()).size();
    if (length == 0) break;
    TRY(count_bytes(budget, length));
    size += length;
  }
  std::string content;
  content.reserve(size);
  for (Unpacker unpacker = TRY(Unpacker::open(bytes)); content.size() < size;) {
    content += TRY(unpacker.next());
  }
  return content;
}

}  // namespace policyc::inspector
