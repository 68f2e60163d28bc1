// PNG and JPEG are walked to their last byte, so that no other file can follow the picture.
#include <zlib.h>

#include <array>

#include "runtime/base/text.h"
#include "runtime/inspector/types/inflate.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/inspector/types/types.h"

namespace policyc::inspector {
namespace {

constexpr std::size_t max_pixels = std::size_t{1} << 28;

Result<std::string_view> take_exactly(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) return fail("it is cut short");
  return take(bytes, count);
}

std::size_t big_endian(std::string_view bytes) {
  std::size_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

Result<> check_dimensions(std::size_t width, std::size_t height) {
  if (width * height > 0 && width * height <= max_pixels) return {};
  return fail("it is {} by {} pixels, and must have 1 to {}", width, height, max_pixels);
}

Findings nothing_trailing(std::string_view rest) {
  if (rest.empty()) return {};
  return {fmt::format("it has {} after the end of the image", count_of(rest.size(), "byte"))};
}

struct Chunk {
  std::string_view type;
  std::string_view data;
};

Result<Chunk> take_chunk(std::string_view& bytes) {
  const std::size_t length = big_endian(TRY(take_exactly(bytes, 4)));
  const std::string_view body = TRY(take_exactly(bytes, 4 + length));
  const Chunk chunk{body.substr(0, 4), body.substr(4)};
  if (!std::ranges::all_of(chunk.type, is_ascii_letter)) return fail("a chunk has no valid type");
  if (big_endian(TRY(take_exactly(bytes, 4))) !=
      crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size())) {
    return fail("its {} chunk has a wrong checksum", chunk.type);
  }
  return chunk;
}

struct Pass {
  std::size_t left, top, across, down;
};
constexpr std::array<Pass, 7> interlaced_passes{{{0, 0, 8, 8},
                                                 {4, 0, 8, 8},
                                                 {0, 4, 4, 8},
                                                 {2, 0, 4, 4},
                                                 {0, 2, 2, 4},
                                                 {1, 0, 2, 2},
                                                 {0, 1, 1, 2}}};
constexpr std::array<std::size_t, 7> channels_of_colour_type{1, 0, 3, 1, 2, 0, 4};

// How many bytes the pixels of a PNG with this header inflate to.
Result<std::size_t> pixel_bytes(const Chunk& header) {
  if (header.type != "IHDR" || header.data.size() != 13) return fail("it has no header chunk");
  const auto field = [&](std::size_t at, std::size_t size) {
    return big_endian(header.data.substr(at, size));
  };
  const std::size_t width = field(0, 4);
  const std::size_t height = field(4, 4);
  TRY(check_dimensions(width, height));
  const std::size_t depth = field(8, 1);
  const std::size_t colour = field(9, 1);
  const std::size_t bits =
      colour < channels_of_colour_type.size() ? depth * channels_of_colour_type[colour] : 0;
  // The last three fields are two methods that must be 0, and whether it is interlaced.
  if (bits == 0 || depth > 16 || (depth & (depth - 1)) != 0 || field(10, 3) > 1) {
    return fail("its header chunk is not valid");
  }
  const auto bytes_of = [&](const Pass& pass) {
    const std::size_t columns = (width + pass.across - 1 - pass.left) / pass.across;
    const std::size_t rows = (height + pass.down - 1 - pass.top) / pass.down;
    return columns == 0 ? 0 : rows * (1 + (columns * bits + 7) / 8);
  };
  if (field(12, 1) == 0) return bytes_of({0, 0, 1, 1});
  std::size_t total = 0;
  for (const Pass& pass : interlaced_passes) total += bytes_of(pass);
  return total;
}

Result<> check_pixels(std::string_view compressed, std::size_t expected) {
  std::size_t found = 0;
  TRY(take_inflated(compressed, expected, [&](std::string_view piece) { found += piece.size(); }));
  if (found != expected || !compressed.empty()) return fail("its pixels do not match its header");
  return {};
}

constexpr std::size_t end_of_image = 0xd9;
constexpr std::size_t start_of_scan = 0xda;

bool starts_frame(std::size_t marker) {
  return marker >= 0xc0 && marker <= 0xcf && marker != 0xc4 && marker != 0xc8 && marker != 0xcc;
}

Result<std::size_t> take_marker(std::string_view& bytes) {
  if (take_while(bytes, "\xff").empty() && !bytes.empty()) return fail("a marker is missing");
  return big_endian(TRY(take_exactly(bytes, 1)));
}

// In a scan, ff 00 is an escaped ff, and ff d0 to ff d7 are restart markers.
void skip_scan(std::string_view& bytes) {
  while (take(bytes, bytes.find('\xff')), bytes.size() >= 2) {
    const std::size_t next = big_endian(bytes.substr(1, 1));
    if (next != 0 && (next < 0xd0 || next > 0xd7)) return;
    take(bytes, 2);
  }
}

}  // namespace

Result<Findings> check_png(std::string_view bytes, const Permits& /*permits*/) {
  if (!skip(bytes, "\x89PNG\r\n\x1a\n")) return fail("it has no PNG signature");
  const std::size_t expected = TRY(pixel_bytes(TRY(take_chunk(bytes))));
  std::string compressed;
  while (true) {
    const Chunk chunk = TRY(take_chunk(bytes));
    if (chunk.type == "IEND" && chunk.data.empty()) break;
    const bool is_critical = chunk.type[0] <= 'Z';
    if (is_critical && !is_among(chunk.type, "IDAT PLTE")) {
      return fail("it has an unexpected {} chunk", chunk.type);
    }
    if (chunk.type == "IDAT") compressed += chunk.data;
  }
  TRY(check_pixels(compressed, expected));
  return nothing_trailing(bytes);
}

Result<Findings> check_jpeg(std::string_view bytes, const Permits& /*permits*/) {
  if (!skip(bytes, "\xff\xd8")) return fail("it has no JPEG signature");
  bool has_frame = false;
  bool has_scan = false;
  while (true) {
    const std::size_t marker = TRY(take_marker(bytes));
    if (marker == end_of_image) break;
    const std::size_t length = big_endian(TRY(take_exactly(bytes, 2)));
    if (marker < 0xc0 || (marker >= 0xd0 && marker <= 0xd8) || length < 2) {
      return fail("it has an unexpected marker {:x}", marker);
    }
    const std::string_view data = TRY(take_exactly(bytes, length - 2));
    if (starts_frame(marker)) {
      if (data.size() < 9) return fail("its frame header is not valid");
      TRY(check_dimensions(big_endian(data.substr(3, 2)), big_endian(data.substr(1, 2))));
      has_frame = true;
    } else if (marker == start_of_scan && has_frame) {
      skip_scan(bytes);
      has_scan = true;
    }
  }
  if (!has_scan) return fail("it has no pixels");
  // Word pads its thumbnails with zeros.
  return nothing_trailing(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
}

}  // namespace policyc::inspector
