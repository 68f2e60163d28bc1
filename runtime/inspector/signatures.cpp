// libmagic would need its database file, which the inspector's sandbox does not have.
#include "runtime/inspector/signatures.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "runtime/base/text.h"
#include "runtime/inspector/zip_layout.h"

namespace policyc::inspector {
namespace {

using namespace std::string_view_literals;

template <typename Meaning>
struct Signature {
  std::string_view start;
  Meaning meaning;
};

constexpr auto executables = std::to_array<Signature<std::string_view>>({
    {"\177ELF", "an ELF program"},
    {"\xfe\xed\xfa\xce", "a Mach-O program"},
    {"\xfe\xed\xfa\xcf", "a Mach-O program"},
    {"\xce\xfa\xed\xfe", "a Mach-O program"},
    {"\xcf\xfa\xed\xfe", "a Mach-O program"},
    {"\xca\xfe\xba\xbf", "a Mach-O program"},
    {"\xca\xfe\xba\xbe", "a Java class or Mach-O program"},
    {"\0asm"sv, "a WebAssembly module"},
    {"#!", "a script"},
});

constexpr auto opaque_archives = std::to_array<Signature<std::string_view>>({
    {"7z\xbc\xaf\x27\x1c", "a 7z archive"},
    {"Rar!\x1a\x07", "a RAR archive"},
    {"MSCF\0\0\0\0"sv, "a cabinet archive"},
    {"!<arch>\n", "an ar archive"},
    {"\xed\xab\xee\xdb", "an RPM package"},
    {"xar!\0"sv, "a xar archive"},
    {"\x04\x22\x4d\x18", "LZ4 data"},
    {"LZIP\x01", "lzip data"},
    {"\x1f\x9d\x90", "compress data"},
});

constexpr auto compressions = std::to_array<Signature<Compression>>({
    {"\x1f\x8b\x08", Compression::gzip},
    {"\3757zXZ\0"sv, Compression::xz},
    {"\x28\xb5\x2f\xfd", Compression::zstd},
});

template <typename Meaning, std::size_t count>
std::optional<Meaning> look_up(const std::array<Signature<Meaning>, count>& signatures,
                               std::string_view bytes) {
  for (const auto& [start, meaning] : signatures) {
    if (bytes.starts_with(start)) return meaning;
  }
  return std::nullopt;
}

bool is_windows_program(std::string_view bytes) {
  constexpr std::uint64_t pe_signature = 0x4550;
  return bytes.starts_with("MZ") && number_at(bytes, number_at(bytes, 0x3c, 4), 4) == pe_signature;
}

}  // namespace

std::uint64_t number_at(std::string_view bytes, std::uint64_t offset, std::size_t width) {
  if (offset >= bytes.size()) return 0;
  std::uint64_t number = 0;
  unsigned shift = 0;
  for (const char byte : bytes.substr(offset, width)) {
    number |= std::uint64_t{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  return number;
}

std::optional<std::string_view> executable_kind(std::string_view bytes) {
  if (is_windows_program(bytes)) return "a Windows program";
  return look_up(executables, bytes);
}

std::optional<std::string_view> opaque_archive_kind(std::string_view bytes) {
  return look_up(opaque_archives, bytes);
}

std::optional<Compression> compression_of(std::string_view bytes) {
  if (bytes.size() >= 10 && bytes.starts_with("BZh") && bytes.substr(4, 6) == "1AY&SY") {
    return Compression::bzip2;
  }
  constexpr std::uint64_t skippable_frame = 0x184d2a5;  // and any last digit
  if (number_at(bytes, 0, 4) >> 4 == skippable_frame) return Compression::zstd;
  return look_up(compressions, bytes);
}

bool is_zip(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6") || ends_as_zip(bytes);
}

// By the checksum, because the oldest form has no signature.
bool starts_with_tar_header(std::string_view bytes) {
  constexpr std::size_t sum_offset = 148;
  constexpr std::size_t sum_width = 8;
  const std::string_view block = bytes.substr(0, tar_block_size);
  if (block.size() < tar_block_size || !block.contains('\0')) return false;
  if (block.substr(257, 5) == "ustar") return true;
  unsigned sum = 0;
  for (std::size_t index = 0; index < block.size(); ++index) {
    const bool in_sum = index >= sum_offset && index < sum_offset + sum_width;
    sum += static_cast<unsigned char>(in_sum ? ' ' : block[index]);
  }
  const std::string_view digits = trim(block.substr(sum_offset, sum_width));
  unsigned stated = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), stated, 8);
  return stated == sum;
}

bool is_ole_document(std::string_view bytes) {
  return bytes.starts_with("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1");
}

}  // namespace policyc::inspector
