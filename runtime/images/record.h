// What the store notes about one image.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/digest.h"

namespace policyc {

inline constexpr std::int64_t image_store_format = 1;
inline constexpr std::size_t image_entry_limit = 1'000'000;
inline constexpr std::size_t image_depth_limit = 128;
inline constexpr std::size_t image_path_limit = 2048;
inline constexpr Size image_contents_limit = mebibytes(512);

// As OCI spells it.
#ifdef __aarch64__
inline constexpr std::string_view host_platform = "linux/arm64";
#else
inline constexpr std::string_view host_platform = "linux/amd64";
#endif

struct ImageRecord {
  std::int64_t format = image_store_format;
  Digest digest;
  std::string platform;
  Timestamp imported;
  Size size;
  Digest contents;                // of the file `contents`
  std::optional<Digest> times{};  // of the file `times`, if it has one
};

std::string record_text(const ImageRecord& record);
// From an image's folder.
Result<ImageRecord> read_image_record(int folder);
Result<std::string> read_stored_file(int folder, const std::string& name, Size limit);

}  // namespace policyc
