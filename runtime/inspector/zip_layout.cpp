// A zip file describes each member twice, and tools differ in which description they believe:
//
//   [local header, data, descriptor?]…  [directory entry]…  [zip64 end, locator]?  [end]
//
// So the inspector could see one member and the recipient another. libarchive tolerates that. Here
// the parts must tile the file exactly, with no gap or overlap, and both descriptions must agree.
#include "runtime/inspector/zip_layout.h"

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/base/text.h"
#include "runtime/inspector/signatures.h"

namespace policyc::inspector {
namespace {

constexpr std::size_t end_size = 22;
constexpr std::size_t locator_size = 20;
constexpr std::size_t wide_end_size = 56;
constexpr std::size_t directory_entry_size = 46;
constexpr std::size_t local_header_size = 30;
constexpr std::uint64_t see_zip64 = 0xffff'ffff;
constexpr std::uint64_t zip64_field = 0x0001;
constexpr std::uint64_t unicode_name_field = 0x7075;
constexpr std::uint64_t encrypted_flags = 0x2041;
constexpr std::uint64_t descriptor_flag = 0x0008;
constexpr std::uint64_t stored = 0;
constexpr std::uint64_t deflated = 8;

struct Directory {
  std::uint64_t entries = 0;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
};

Result<std::string_view> take_bytes(std::string_view& bytes, std::uint64_t count) {
  if (count > bytes.size()) return fail("a part of it is cut short or overlaps the next");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::optional<std::size_t> find_end(std::string_view bytes) {
  const std::size_t start = bytes.size() - std::min(bytes.size(), end_size + 0xffff);
  const std::size_t found = bytes.substr(start).rfind("PK\5\6");
  if (found == std::string_view::npos || start + found + end_size > bytes.size()) return {};
  return start + found;
}

bool has_locator(std::string_view bytes, std::size_t end) {
  return end >= locator_size + wide_end_size &&
         bytes.substr(end - locator_size).starts_with("PK\6\7");
}

Result<Directory> read_wide_end(std::string_view bytes, std::size_t start,
                                const Directory& narrow) {
  const std::string_view record = bytes.substr(start);
  const Directory wide{number_at(record, 32, 8), number_at(record, 40, 8),
                       number_at(record, 48, 8)};
  if (!record.starts_with("PK\6\6") || number_at(record, wide_end_size + 8, 8) != start ||
      (narrow.entries != 0xffff && narrow.entries != wide.entries) ||
      (narrow.size != see_zip64 && narrow.size != wide.size) ||
      (narrow.offset != see_zip64 && narrow.offset != wide.offset)) {
    return fail("its end records disagree");
  }
  return wide;
}

Result<Directory> find_directory(std::string_view bytes) {
  const std::optional<std::size_t> end = find_end(bytes);
  if (!end) return fail("it has no central directory");
  const std::string_view record = bytes.substr(*end);
  if (record.size() != end_size + number_at(record, 20, 2)) return fail("there is data after it");
  if (number_at(record, 4, 4) != 0 || number_at(record, 8, 2) != number_at(record, 10, 2)) {
    return fail("it is one part of a split archive");
  }
  Directory directory{number_at(record, 10, 2), number_at(record, 12, 4), number_at(record, 16, 4)};
  std::size_t limit = *end;
  if (has_locator(bytes, *end)) {
    limit -= locator_size + wide_end_size;
    directory = TRY(read_wide_end(bytes, limit, directory));
  }
  if (directory.size > limit || directory.offset != limit - directory.size) {
    return fail("there is data before it, or its central directory is misplaced");
  }
  return directory;
}

Result<> read_extra_fields(std::string_view fields, ZipEntry& entry) {
  while (fields.size() >= 4) {
    const std::string_view header = TRY(take_bytes(fields, 4));
    std::string_view value = TRY(take_bytes(fields, number_at(header, 2, 2)));
    const std::uint64_t kind = number_at(header, 0, 2);
    if (kind == unicode_name_field && (value.size() < 5 || value.substr(5) != entry.name)) {
      return fail("it has two different names");
    }
    if (kind != zip64_field) continue;
    for (std::uint64_t* number : {&entry.size, &entry.packed_size, &entry.offset}) {
      if (*number == see_zip64) *number = number_at(TRY(take_bytes(value, 8)), 0, 8);
    }
  }
  return {};
}

// Both kinds of header have these fields in this order, and are followed by a name and extras.
Result<ZipEntry> read_description(std::string_view fields, std::string_view& rest, ZipEntry entry) {
  entry.flags = number_at(fields, 0, 2);
  entry.method = number_at(fields, 2, 2);
  entry.checksum = number_at(fields, 8, 4);
  entry.packed_size = number_at(fields, 12, 4);
  entry.size = number_at(fields, 16, 4);
  entry.name = TRY(take_bytes(rest, number_at(fields, 20, 2)));
  TRY(read_extra_fields(TRY(take_bytes(rest, number_at(fields, 22, 2))), entry));
  return entry;
}

Result<ZipEntry> read_directory_entry(std::string_view& rest) {
  const std::string_view header = TRY(take_bytes(rest, directory_entry_size));
  if (!header.starts_with("PK\1\2")) return fail("its central directory is damaged");
  const ZipEntry place{.offset = number_at(header, 42, 4),
                       .mode = static_cast<std::uint32_t>(number_at(header, 40, 2))};
  const ZipEntry entry = TRY(read_description(header.substr(8), rest, place));
  TRY(take_bytes(rest, number_at(header, 32, 2)));
  return entry;
}

// The signature is optional and the sizes take 4 or 8 bytes, so each length has its own form.
bool descriptor_agrees(std::string_view descriptor, const ZipEntry& entry) {
  if (descriptor.size() % 8 == 0 && descriptor.starts_with("PK\7\10")) descriptor.remove_prefix(4);
  if (descriptor.size() != 12 && descriptor.size() != 20) return false;
  const std::size_t width = (descriptor.size() - 4) / 2;
  return number_at(descriptor, 0, 4) == entry.checksum &&
         number_at(descriptor, 4, width) == entry.packed_size &&
         number_at(descriptor, 4 + width, width) == entry.size;
}

// `rest` reaches from the member's local header to the next one's.
Result<> check_member(std::string_view rest, const ZipEntry& entry) {
  if ((entry.flags & encrypted_flags) != 0) return fail("it is encrypted");
  if (entry.method != stored && entry.method != deflated) {
    return fail("it uses compression method {}, not store or deflate", entry.method);
  }
  const std::string_view header = TRY(take_bytes(rest, local_header_size));
  if (!header.starts_with("PK\3\4")) return fail("it has no local header");
  const ZipEntry local = TRY(read_description(header.substr(6), rest, {}));
  const bool deferred = (local.flags & descriptor_flag) != 0;
  const auto agrees = [&](std::uint64_t ZipEntry::* field) {
    return local.*field == entry.*field || (deferred && local.*field == 0);
  };
  if (local.name != entry.name || local.flags != entry.flags || local.method != entry.method ||
      !agrees(&ZipEntry::checksum) || !agrees(&ZipEntry::packed_size) || !agrees(&ZipEntry::size)) {
    return fail("its local header and the central directory disagree");
  }
  TRY(take_bytes(rest, entry.packed_size));
  if (deferred ? descriptor_agrees(rest, entry) : rest.empty()) return {};
  return fail("it is followed by data that the central directory does not describe");
}

}  // namespace

bool ends_as_zip(std::string_view bytes) {
  const std::optional<std::size_t> end = find_end(bytes);
  if (!end) return false;
  const std::uint64_t size = number_at(bytes, *end + 12, 4);
  return has_locator(bytes, *end) ||
         (size <= *end && bytes.substr(*end - size).starts_with("PK\1\2"));
}

Result<std::vector<ZipEntry>> read_zip_layout(std::string_view bytes) {
  const Directory directory = TRY(find_directory(bytes));
  std::vector<ZipEntry> entries;
  for (std::string_view rest = bytes.substr(directory.offset, directory.size); !rest.empty();) {
    entries.push_back(TRY(read_directory_entry(rest)));
  }
  if (entries.size() != directory.entries) return fail("its central directory is miscounted");
  std::ranges::sort(entries, {}, &ZipEntry::offset);

  std::string_view members = bytes.substr(0, directory.offset);
  if ((entries.empty() ? members.size() : entries.front().offset) != 0) {
    return fail("there is data before it");
  }
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const ZipEntry& entry = entries[index];
    const std::uint64_t next =
        index + 1 < entries.size() ? entries[index + 1].offset : directory.offset;
    TRY(within("member " + printable(shortened(entry.name, 100)),
               check_member(TRY(take_bytes(members, next - entry.offset)), entry)));
  }
  return entries;
}

}  // namespace policyc::inspector
