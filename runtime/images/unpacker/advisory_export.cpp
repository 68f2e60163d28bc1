#include "runtime/images/unpacker/advisory_export.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <array>
#include <memory>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/rules/packages/osv.h"

namespace policyc::unpacker {
namespace {

constexpr std::size_t export_entry_limit = 5'000'000;
constexpr std::uint64_t export_size_limit = 64ULL << 30;

// macOS puts a `._NAME` beside each file of a zip.
bool is_advisory(std::string_view path) {
  return to_lower_ascii(path).ends_with(".json") && !base_name(path).starts_with('.');
}

Result<> read_export_folder(int source, OsvExport& advisories) {
  return walk_tree(
      source, {.entries = export_entry_limit}, [&](const WalkEntry& entry) -> Result<WalkStep> {
        if (entry.name.starts_with('.')) return WalkStep::skip;
        if (S_ISLNK(entry.status.st_mode))
          return fail("{} is a link, and none is followed", entry.path);
        if (!S_ISREG(entry.status.st_mode) || !is_advisory(entry.name)) return WalkStep::go_on;
        const Fd file = TRY(open_beneath(entry.folder, entry.name, O_RDONLY));
        std::string text = TRY(within(entry.path, read_all(file.get(), advisory_size_limit)));
        TRY(within(entry.path, advisories.add(std::move(text))));
        return WalkStep::go_on;
      });
}

Failure unreadable_export(archive* reader) {
  const char* why = archive_error_string(reader);
  return fail("it is neither a folder nor a whole zip: {}", why != nullptr ? why : "it is damaged");
}

Result<std::string> read_export_member(archive* reader) {
  std::string text;
  std::array<char, 16384> buffer{};
  while (const la_ssize_t length = archive_read_data(reader, buffer.data(), buffer.size())) {
    if (length < 0) return unreadable_export(reader);
    text.append(buffer.data(), static_cast<std::size_t>(length));
    if (text.size() > advisory_size_limit.bytes)
      return fail("it is larger than {}", to_string(advisory_size_limit));
  }
  return text;
}

// By its central directory, which a download that was cut short lacks.
Result<> read_export_zip(int source, OsvExport& advisories) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_seekable(reader.get());
  if (archive_read_open_fd(reader.get(), source, 1UL << 16) != ARCHIVE_OK)
    return unreadable_export(reader.get());
  std::uint64_t total = 0;
  for (std::size_t count = 0; count < export_entry_limit && total < export_size_limit; ++count) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader.get(), &entry);
    if (status == ARCHIVE_EOF) return {};
    const char* name = status == ARCHIVE_OK ? archive_entry_pathname(entry) : nullptr;
    if (name == nullptr) return unreadable_export(reader.get());
    if (!is_advisory(name)) continue;
    std::string text = TRY(within(name, read_export_member(reader.get())));
    total += text.size();
    TRY(within(name, advisories.add(std::move(text))));
  }
  return fail("it has more than {} files, or {}", export_entry_limit,
              to_string(Size{export_size_limit}));
}

}  // namespace

Result<> index_advisories(int source, bool is_folder, Ecosystem ecosystem,
                          std::optional<Timestamp> as_of) {
  OsvExport advisories(ecosystem);
  TRY(is_folder ? read_export_folder(source, advisories) : read_export_zip(source, advisories));
  const std::string index = TRY(std::move(advisories).finish(as_of, current_time()));
  return write_all(TRY(open_file("index", O_WRONLY | O_CREAT | O_EXCL, 0644)).get(), index);
}

}  // namespace policyc::unpacker
