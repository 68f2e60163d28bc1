// Executables and archives, known by their first or last bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace policyc::inspector {

enum class Compression : std::uint8_t { gzip, bzip2, xz, zstd };

inline constexpr std::size_t tar_block_size = 512;

// "an ELF program".
std::optional<std::string_view> executable_kind(std::string_view bytes);
// A container that we cannot look into: "a 7z archive".
std::optional<std::string_view> opaque_archive_kind(std::string_view bytes);
std::optional<Compression> compression_of(std::string_view bytes);
// Also if other data comes first, since zip tools read from the end.
bool is_zip(std::string_view bytes);
bool starts_with_tar_header(std::string_view bytes);
// The container of the older Office formats, of their macros and of installers.
bool is_ole_document(std::string_view bytes);

// The little-endian number of `width` bytes at `offset`. Bytes beyond the end count as zero.
std::uint64_t number_at(std::string_view bytes, std::uint64_t offset, std::size_t width);

}  // namespace policyc::inspector
