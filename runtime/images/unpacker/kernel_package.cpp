#include "runtime/images/unpacker/kernel_package.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/format/guest.h"

namespace policyc::unpacker {
namespace {

constexpr Size package_part_limit = mebibytes(256);
constexpr std::size_t package_entry_limit = 100'000;
constexpr auto needed_kernel_options = std::to_array<std::string_view>(
    {"CONFIG_PVH=y", "CONFIG_FUSE_FS=y", "CONFIG_VIRTIO_CONSOLE=y", "CONFIG_VIRTIO_MMIO=m"});

// By the start of their names. Gives the first member whose name, without its folder, has each.
using Members = std::map<std::string, std::string>;

Result<std::string> read_package_member(archive* reader) {
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (const la_ssize_t length = archive_read_data(reader, buffer.data(), buffer.size())) {
    if (length < 0) return fail("it is damaged, or was cut short");
    bytes.append(buffer.data(), static_cast<std::size_t>(length));
    if (bytes.size() > package_part_limit.bytes)
      return fail("a part of it is larger than {}", to_string(package_part_limit));
  }
  return bytes;
}

Result<Members> members_in(std::string_view bytes, int (*format)(archive*),
                           const std::vector<std::string>& starts) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  format(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_zstd(reader.get());
  archive_read_support_filter_gzip(reader.get());
  archive_read_open_memory(reader.get(), bytes.data(), bytes.size());
  Members members;
  for (std::size_t count = 0; members.size() < starts.size() && count < package_entry_limit;
       ++count) {
    archive_entry* entry = nullptr;
    if (archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK) break;
    const char* path = archive_entry_pathname(entry);
    for (const std::string& start : starts) {
      if (path != nullptr && base_name(path).starts_with(start) && !members.contains(start))
        members[start] = TRY(read_package_member(reader.get()));
    }
  }
  return members;
}

Result<std::string> decompressed_part(std::string_view bytes) {
  return std::move(TRY(members_in(bytes, archive_read_support_format_raw, {""}))[""]);
}

// The header of x86's boot protocol says where the compressed kernel lies. Its size follows it.
// Unpacked, it boots a third sooner.
Result<std::string> kernel_in(std::string_view image) {
  const auto number_at = [&](std::size_t offset, std::size_t size) {
    std::uint32_t number = 0;
    if (offset < image.size()) image.copy(reinterpret_cast<char*>(&number), size, offset);
    return std::size_t{number};
  };
  const std::size_t start = ((number_at(0x1f1, 1) + 1) * 512) + number_at(0x248, 4);
  std::string kernel =
      TRY(decompressed_part(image.substr(std::min(start, image.size()), number_at(0x24c, 4) - 4)));
  if (!kernel.starts_with("\177ELF"))
    return fail("its kernel is not compressed with zstd, xz or gzip");
  return kernel;
}

Result<> write_guest_file(const std::string& name, std::string_view bytes) {
  const Fd file = TRY(open_file("root/" + name, O_WRONLY | O_CREAT | O_EXCL, 0644));
  TRY(write_all(file.get(), bytes));
  const std::array<timespec, 2> long_ago{};
  if (futimens(file.get(), long_ago.data()) != 0) return fail_errno("cannot write {}", name);
  return {};
}

}  // namespace

Result<> unpack_kernel_package(int source) {
  const std::string package = TRY(read_all(source, package_part_limit));
  const std::string data =
      TRY(members_in(package, archive_read_support_format_ar, {"data.tar"}))["data.tar"];
  if (data.empty()) return fail("it is not a Debian package");
  Members files = TRY(members_in(data, archive_read_support_format_tar,
                                 {"config-", "vmlinuz-", guest_module_name}));
  constexpr std::string_view wanted =
      "give the package that linux-image-6.12-cloud-amd64 depends on";
  if (!files.contains("vmlinuz-")) return fail("it holds no kernel; {}", wanted);
  for (const std::string_view option : needed_kernel_options) {
    if (!files["config-"].contains(fmt::format("\n{}\n", option)))
      return fail("its kernel lacks {}; {}", option, wanted);
  }
  if (!files.contains(guest_module_name)) return fail("it lacks {}; {}", guest_module_name, wanted);
  if (mkdirat(AT_FDCWD, "root", 0755) != 0) return fail_errno("cannot make a folder");
  TRY(write_guest_file(guest_kernel_name, TRY(kernel_in(files["vmlinuz-"]))));
  return write_guest_file(guest_module_name, TRY(decompressed_part(files[guest_module_name])));
}

}  // namespace policyc::unpacker
